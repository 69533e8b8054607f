"""`streamlearn serve`"""

from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import MODEL_IN, QUIET
from streamlearn.cli.options import Command, group_section, option, options_of, section
from streamlearn.settings.serving import Serving


@click.command(cls=Command)
@section("Models", option(*MODEL_IN, metavar="MODEL", required=True, help="The model, which holds every setting."))
@group_section(Serving)
@section("Limits", *options_of(Serving, "Limits"))
@section("Run", option("--check", is_flag=True, help="Load the model, compile its kernels, and exit."), QUIET)
def serve(**options: Any) -> None:
    """Answer requests for predictions, over HTTP or line by line.

    POST /predict takes lines as text/plain, or rows as JSON; /health names the model, and /metrics is for Prometheus.
    When the file is replaced, or on SIGHUP, the new model is checked and takes over between requests.

    \b
      streamlearn serve -i clicks.model --port 8000 --line-port 26542 --workers 4
      curl -H 'Content-Type: text/plain' --data-binary @new.vw localhost:8000/predict
    """
    from streamlearn.serving.supervisor import check, serve

    given = Given(options)
    if "check" in given:
        check(given["model_in"], given.settings(Serving))
    else:
        serve(given["model_in"], given.settings(Serving))
