import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UNIX_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
UNIX_NAMES = {
    "os": "sysconf fork killpg getuid getpgid setsid sched_getaffinity chown statvfs O_DIRECTORY",
    "signal": "SIGUSR1 SIGUSR2 SIGKILL SIGHUP SIGALRM SIGCONT alarm pthread_sigmask",
}


def unix_only(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from UNIX_MODULES & {alias.name for alias in names}
            case ast.ImportFrom(module, names):
                yield from UNIX_MODULES & {module}
                yield from {alias.name for alias in names} & {*UNIX_NAMES.get(module, "").split()}
            case ast.Attribute(ast.Name(module), name):
                yield from {name} & {*UNIX_NAMES.get(module, "").split()}


def test_nothing_is_used_that_only_unix_has():
    assert set(unix_only("import resource\nos.sysconf(1)")) == {"resource", "sysconf"}
    paths = [path for package in ("denoisers", "theory") for path in (ROOT / package).rglob("*.py")]
    found = {path.name: list(unix_only(path.read_bytes())) for path in paths}
    assert len(found) > 50 and not {name: used for name, used in found.items() if used}


def test_restoring_imports_neither_scipy_nor_lightning():
    code = "import sys, denoisers.restoring.files, denoisers.restoring.loading; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in imported and not {"scipy", "lightning"} & set(imported)


def test_the_commands_start_without_unix_modules():
    blocked = f"import sys; sys.modules.update(dict.fromkeys({UNIX_MODULES - {'posix'}}))"
    for command in ("launch", "commands"):
        code = f"{blocked}; from denoisers.cli.{command} import main; main()"
        assert subprocess.run([sys.executable, "-c", code, "--help"]).returncode == 0
