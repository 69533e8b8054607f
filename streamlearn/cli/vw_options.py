"""What to write in place of the options of Vowpal Wabbit that have another name here, or no purpose."""

_COUNTERPARTS = {
    "-c": "--cache FILE; --passes needs no cache",
    "-k --kill_cache --compressed --save_resume --preserve_performance_counters --adaptive --normalized "
    "--invariant --strict_parse --no_stdin": "nothing, because that is the default",
    "-t --testonly": "'streamlearn predict' or 'streamlearn evaluate'",
    "--oaa": "--loss softmax",
    "--named_labels": "--loss softmax --classes NAMES",
    "--lrq --rank": "--model fm",
    "--lrqfa": "--model ffm",
    "--binary": "'predict --threshold 0.5'",
    "--holdout_period --holdout_after": "--validate INPUT; by default --passes holds out a tenth",
    "--readable_model --invert_hash": "--names, then 'streamlearn model export'",
    "-a --audit": "'streamlearn features'",
    "--save_per_pass": "--checkpoint FILE",
    "--daemon": "'streamlearn predict' on a pipe, which answers each line at once",
    "--span_server": "--dask ADDRESS",
    "--csv": "--format csv",
}


def counterpart(option: str) -> str | None:
    spelled = option[:2] + option[2:].replace("-", "_")
    return next((instead for options, instead in _COUNTERPARTS.items() if spelled in options.split()), None)
