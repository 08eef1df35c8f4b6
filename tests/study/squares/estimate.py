from meta_opt.study.estimates import Stage


def stages(study):
    yield Stage("Squaring", 0.01 * study.squares)
