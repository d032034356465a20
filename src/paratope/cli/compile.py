"""`paratope compile`."""


def compile_all() -> None:
    """Compile the searches, the integrator, streams and the tracker now, and not on first use."""
    import time

    from paratope.cli.terminal import note, say
    from paratope.first_runs import compile_in_processes

    started = time.monotonic()
    compile_in_processes(lambda part: note(f"Ready: {part}."))
    say(f"Compiled in {time.monotonic() - started:.0f} s.")
