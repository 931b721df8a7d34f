"""`python -m mvad_jax` is the `mvad` command."""

from mvad_jax.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
