"""`streamlearn vw`"""

import click

from streamlearn.build import __version__
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.flags import FLAGS, VW_VERSION, Role


class _Verbatim(click.Command):
    """Leaves the words to VW's grammar, and lists the table of flags as its options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["words"] = args
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for role in Role:
            flags = {name: flag for name, flag in FLAGS.items() if flag.role is role}
            names = [f"-{flag.letter}/--{name}" if flag.letter else f"--{name}" for name, flag in flags.items()]
            with formatter.section(role.value):
                formatter.write_text(" ".join(names))


@click.command(cls=_Verbatim, options_metavar="[VW'S FLAGS] [DATA]")
@click.pass_context
def vw(context: click.Context, words: list[str]) -> None:
    """Run a Vowpal Wabbit command line, with VW's meanings and outputs. --dry-run prints the native command instead.

    \b
      streamlearn vw -d clicks.vw --loss_function logistic -q ua -f clicks.model
      streamlearn vw -t -d new.vw -i clicks.model --link logistic -p scores.txt
    """
    line = CommandLine(words)
    if "help" in line:
        click.echo(context.get_help())
    elif "version" in line:
        click.echo(f"{VW_VERSION} (streamlearn {__version__})")
    elif "dry_run" in line:
        from streamlearn.cli.vw.translation import dry_run

        click.echo(dry_run(line))
    elif "daemon" in line and "no_daemon" not in line:
        from streamlearn.cli.vw.daemon import run_daemon

        run_daemon(line, words)
    else:
        from streamlearn.cli.vw.run import run_line

        run_line(line)
