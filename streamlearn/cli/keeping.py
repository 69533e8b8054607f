"""The options with which a learning command keeps more than its model: feature names, and checkpoints."""

from streamlearn.cli.options import Integer, option, section

NAMES = option("--names", is_flag=True, help="Keep feature names for 'model top' and 'model export'. It is slower.")
checkpoint_options = section(
    "Checkpoints",
    option("--checkpoint", metavar="FILE", help="Save the job here as it runs, and on Ctrl-C or SIGTERM."),
    option("--checkpoint-every", type=Integer(1), metavar="ROWS", help="How often (default every minute)."),
    option("--resume", is_flag=True, help="Go on from the checkpoint, if there is one yet."),
)
