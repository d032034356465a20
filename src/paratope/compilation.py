"""Changes to how Numba compiles. This is the only module that reaches into its internals."""

import contextlib
import gc
import hashlib
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from numba.core import cgutils, event, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

from paratope.cores import cores

_OWN_IMPORT = re.compile(r"^from paratope([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _digest(source: Path) -> str:
    """A hash of a module and of every module of ours that it imports, however indirectly."""
    text = source.read_text(encoding="utf-8")
    digest = hashlib.sha256(text.encode())
    for module, names in _OWN_IMPORT.findall(text):
        place = Path(__file__).parent.joinpath(*module.split("."))
        inside = [place / f"{name}.py" for name in re.findall(r"\w+", names)]
        for imported in filter(Path.is_file, [place.with_suffix(".py"), *inside]):
            digest.update(_digest(imported).encode())
    return digest.hexdigest()


class _CacheFiles(IndexDataCacheFile):
    """A file that is damaged, or left from other source, counts as none."""

    def save(self, key: Any, data: Any) -> None:
        # Compressed for the checksum. Numba writes the index first, so the data names its source.
        super().save(key, (self._source_stamp, key, zlib.compress(self._dump(data), 1)))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged pickle can raise anything.
            stamp, saved_key, packed = super().load(key)
            if (stamp, saved_key) == (self._source_stamp, key):
                return pickle.loads(zlib.decompress(packed))
        return None

    def _load_index(self) -> dict[Any, str]:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _Cache(FunctionCache):
    """Numba's own cache goes stale when a callee in another file changes; this one does not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(Path(function.__code__.co_filename)), os.environ.get("NUMBA_BOUNDSCHECK")
        self._cache_file = _CacheFiles(self._cache_path, self._impl.filename_base, stamp)
        self.writer: subprocess.Popen[bytes] | None = None  # a process that is about to fill it

    def is_filled(self, context: Any) -> bool:
        """For this processor."""
        processor = context.codegen().magic_tuple()
        return any(key[1] == processor for key in self._cache_file._load_index())

    def load_overload(self, signature: Any, context: Any) -> Any:
        while self.writer and self.writer.poll() is None:
            time.sleep(0.05)  # Unlike a wait, this lets any thread be interrupted.
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk only costs the next run its time.
            super().save_overload(signature, data)


class _LinkOnly(JITCodeLibrary):
    """Code that is left as LLVM's text, to be optimised and assembled as part of its caller.

    Numba finishes every function with all that it calls, and so a deep call tree many times over.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    """A kernel that Python calls, with each function that it reaches linked in once."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        reached: dict[Any, None] = {}

        def visit(libraries: list[Any]) -> None:
            for library in libraries:
                if library not in reached and isinstance(library, _LinkOnly):
                    visit(library._linking_libraries)
                reached.setdefault(library)

        visit(self._linking_libraries)
        # Callers come first, since the linker drops a function that nothing calls yet.
        self._linking_libraries = list(reversed(reached))
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba's first pass is for reference counts, which hardly any kernel keeps. At level 3,
        LLVM unrolls a sum over one block whole, and so never vectorises it."""
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class _CalleeCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkOnly(target.codegen(), "callee"), *rest)


def _on_a_large_stack(function: Callable[..., Any], *arguments: Any) -> Any:
    """CPython maps and unmaps 16 kB whenever calls cross the end of a chunk of its frame stack,
    as Numba's recursion does all the time. A huge frame begins a chunk with room to spare."""
    return function(*arguments)


_on_a_large_stack.__code__ = _on_a_large_stack.__code__.replace(co_stacksize=2**16)


class _WholeCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        library = _Whole(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)

    def compile_extra(self, function: Any) -> Any:
        was_enabled = gc.isenabled()
        gc.disable()  # Millions of objects are made, and few of them die.
        try:
            return _on_a_large_stack(super().compile_extra, function)
        finally:
            if was_enabled:
                gc.enable()


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Left alone, Numba compiles a function anew for each literal and each width of integer.
        plain = (types.unliteral(arg) for arg in args)
        wide = (types.int64 if arg in types.signed_domain else arg for arg in plain)
        return super().get_call_template(tuple(wide), kws)


class Linked(NamedTuple):
    """A kernel that was compiled on its own, for another to `call`. It returns nothing."""

    address: int
    example: tuple[Any, ...]  # arguments, whose types every call must have


def _call(typing: Any, kernel: Any, arguments: Any) -> Any:
    """Within a kernel, run a `Linked` one on a tuple of arguments."""
    wanted = kernel.types[1]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(wanted)
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        function = builder.inttoptr(builder.extract_value(values[0], 0), pointer)
        operands = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, function, types.none, kinds, operands)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return (types.none(kernel, wanted), generate) if typing.can_convert(arguments, wanted) else None


call: Any = intrinsic(_call)


class Kernel(CPUDispatcher):
    """Called from Python, it is compiled whole and cached. Other kernels call its callee twin."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "no_cfunc_wrapper": True}
        self._callee = _Callee(
            function,
            targetoptions=options | {"no_cpython_wrapper": True},
            pipeline_class=_CalleeCompiler,
        )
        super().__init__(function, targetoptions=options, pipeline_class=_WholeCompiler)
        with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
            self._cache = _Cache(function)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    @property
    def is_compiled(self) -> bool:
        """In this process, or in the cache."""
        if self.signatures:
            return True
        return isinstance(self._cache, _Cache) and self._cache.is_filled(self.targetctx)

    def linked(self, *example: Any) -> Linked:
        """Compiled for such arguments. Its caller need not be compiled in the same process."""
        signature = tuple(map(self.typeof_pyval, example))
        self.compile(signature)
        result: Any = self.overloads[signature]
        return Linked(result.library.get_pointer_to_function(result.fndesc.llvm_func_name), example)


@contextlib.contextmanager
def compiling_in_background(
    kernels: Sequence[Kernel], first_call: Callable[[], None]
) -> Iterator[None]:
    """Another process runs `first_call`, and this one waits for it only once it needs one of those
    kernels. Threads cannot share the work, as Numba holds a global lock."""
    caches = [each._cache for each in kernels if isinstance(each._cache, _Cache)]
    is_done = all(each.is_compiled for each in kernels)
    if is_done or not caches or caches[0].writer or not _can_share():
        yield
        return
    writer = in_new_process(first_call)
    for each in caches:
        each.writer = writer
    try:
        yield
    finally:
        for each in caches:
            each.writer = None
        writer.kill()
        writer.wait()


def _can_share() -> bool:
    """A pool's worker has no core to spare, and a frozen program no interpreter to start."""
    is_interpreter = bool(sys.executable) and not getattr(sys, "frozen", False)
    return is_interpreter and cores() > 1 and multiprocessing.parent_process() is None


def in_new_process(
    function: Callable[[], None], errors: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """Run a module's function. `multiprocessing` would run the user's script again too."""
    code = f"from {function.__module__} import {function.__name__} as run; run()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=errors,
    )


@contextlib.contextmanager
def on_compiling(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if something must be compiled, and not if all of it is in the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
