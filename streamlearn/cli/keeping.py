"""The options with which a learning command keeps more than its model: feature names, and checkpoints."""

from streamlearn.cli.options import option

NAMES = option("--names", is_flag=True, help="Keep feature names for 'model top' and 'model export'. It is slower.")
