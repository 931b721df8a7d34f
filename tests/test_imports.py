import mvad_jax


def test_losses_load_alone_and_change_no_setting(new_process):
    source = (
        "import sys, jax\n"
        "before = dict(jax.config.values)\n"
        "from mvad_jax.losses import derm\n"
        "print(*{'flax', 'optax', 'mvad_jax.detectors', 'pandas'} & {*sys.modules})\n"
        "from mvad_jax import *\n"
        "print(*(name for name in before if before[name] != jax.config.values[name]))"
    )
    assert not new_process(source).strip()


def test_help_loads_nothing_heavy(new_process):
    source = (
        "import sys, mvad_jax.cli\n"
        "mvad_jax.cli.build_parser().format_help()\n"
        "print(*{'jax', 'numpy', 'pyarrow'} & {*sys.modules})"
    )
    assert not new_process(source).strip()


def test_every_exported_name_exists():
    assert all(getattr(mvad_jax, name) for name in mvad_jax.__all__)
    assert not hasattr(mvad_jax, "nothing")
