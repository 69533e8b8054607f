"""What a native command has in place of those options of Vowpal Wabbit that it doesn't take."""

_COUNTERPARTS = {
    "-c": "--cache FILE; --passes needs no cache",
    "-k --kill_cache --compressed --save_resume --preserve_performance_counters --adaptive --normalized "
    "--invariant --strict_parse --no_stdin": "nothing, because that is the default",
    "-t --testonly": "'streamlearn predict' or 'streamlearn evaluate'",
    "-r --raw_predictions": "'streamlearn predict -r'",
    "--oaa": "--loss softmax",
    "--named_labels": "--loss softmax --classes NAMES",
    "--lrq --rank": "--model fm",
    "--lrqfa": "--model ffm",
    "--nn": "--model deep",
    "--binary": "'predict --threshold 0.5'",
    "--holdout_period --holdout_after": "--validate INPUT; by default --passes holds out a tenth",
    "--readable_model --invert_hash": "--names, then 'streamlearn model export'",
    "-a --audit": "'streamlearn predict --explain N' or 'streamlearn features'",
    "--confidence": "'streamlearn predict --uncertainty'",
    "--save_per_pass": "--checkpoint FILE",
    "--daemon": "'streamlearn serve --line-port P'",
    "--span_server": "--dask ADDRESS",
    "-P --progress --min_prediction --max_prediction --examples --decay_learning_rate --ftrl_beta --scores": "",
    "--csv": "--format csv",
}


def advice(option: str) -> str | None:
    """What to say of an option that a native command lacks, if it is one of VW's."""
    from streamlearn.jobs.vw.flags import FLAGS, Role, spelled

    written = option[:2] + option[2:].replace("-", "_")
    instead = next((instead for options, instead in _COUNTERPARTS.items() if written in options.split()), None)
    is_taken = any(written in (spelled(name), f"--{name}") for name in FLAGS if FLAGS[name].role is not Role.EXTRA)
    if instead is None:
        return None
    if not instead:
        return f"VW's {option} is only for 'streamlearn vw', which takes VW's whole command line."
    other_way = " Or give VW's whole command line to 'streamlearn vw'." if is_taken else ""
    return f"in place of VW's {option}, use {instead}.{other_way}"
