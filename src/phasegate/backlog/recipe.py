"""Give a folder git data of its own, which reads the user's objects and can change nothing of theirs.

`git clone` will not do: it leaves out the settings that decide what a file holds, and it can push to its source.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from phasegate.evidence.git import Repository, git, split

Setting = tuple[str, str]

_COPIED = ("shallow", "info/exclude", "info/attributes", "git-crypt")
_CARRIED = re.compile(
    r"(user|author|committer|filter|merge|diff)\..*|core\.(autocrlf|eol|safecrlf|checkroundtripencoding)"
    r"|remote\..*\.(fetch|promisor|partialclonefilter)|extensions\.partialclone"
)
"""No other setting is carried as it is. With `core.worktree` or `lfs.storage`, git would delete the user's files."""
_NOWHERE = f"{os.devnull}/a-task-cannot-push"


def make_repository(user: Repository, top: Path) -> str:
    """It has the user's branches and tags, and no index yet. Gives the ref of the branch that the user is on."""
    settings, own = _settings(user), top / ".git"
    top.mkdir(parents=True, exist_ok=True)
    hashing = dict(settings).get("extensions.objectformat", "sha1")
    git("init", "-q", "--template=", f"--object-format={hashing}", cwd=top, env={"GIT_DEFAULT_REF_FORMAT": "files"})
    (own / "info").mkdir(exist_ok=True)
    (own / "hooks").mkdir(exist_ok=True)
    for name in _COPIED:
        if (source := user.common_dir / name).exists():
            (shutil.copytree if source.is_dir() else shutil.copy)(source, own / name)
    with (own / "config").open("ab") as config:
        config.write(os.fsencode("".join(_as_text(*setting) for setting in _carried(settings, user))))
    lenders = [user.common_dir / "objects"]
    if storage := dict(settings).get("lfs.storage"):
        # Git LFS borrows from a folder named `lfs` beside any borrowed objects, and never deletes from it.
        lenders.append(own / "borrowed" / "objects")
        lenders[-1].mkdir(parents=True)
        (own / "borrowed" / "lfs").symlink_to(user.common_dir / Path(storage).expanduser())
    (own / "objects" / "info" / "alternates").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in lenders))
    return _copy_refs(user, own)


def _settings(user: Repository) -> list[Setting]:
    """Those in effect in the user's checkout, some of which may be for that folder alone."""
    items = split(git("config", "--list", "--show-scope", "-z", cwd=user.top))
    parts = (item.partition("\n") for scope, item in zip(items[::2], items[1::2], strict=True) if scope != "command")
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def _carried(settings: list[Setting], user: Repository) -> Iterator[Setting]:
    for key, value in settings:
        owner, _, name = key.rpartition(".")
        if _CARRIED.fullmatch(key):
            yield key, value
        elif key in ("core.excludesfile", "core.attributesfile"):
            yield key, value if value[:1] in ("", "~") else str(user.top / value)
        elif owner.startswith("remote.") and name == "url":
            yield key, _without_password(value) if ":" in value or value[:1] == "~" else str(user.top / value)
            yield f"{owner}.pushurl", _NOWHERE
        elif owner.startswith("hook.") and name == "command":
            yield f"{owner}.enabled", "false"
    yield f"url.{_NOWHERE}.pushInsteadOf", ""  # Every address begins with this.


def _without_password(url: str) -> str:
    """Over HTTP, the user's name goes too, since it is often a token."""
    return re.sub(r"^(\w+://[^/:@]*):[^/]*@", r"\1@", re.sub(r"^(https?://)[^/]*@", r"\1", url))


def _as_text(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if has_subsection else section
    return f"[{heading}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _copy_refs(user: Repository, own: Path) -> str:
    """One file takes them all, which is quick however many there are."""
    asked = ("--format=%(objectname) %(refname) %(symref) %(HEAD)", "refs/heads", "refs/tags", "refs/remotes")
    current, packed = "refs/heads/phasegate-work", []
    for row in os.fsdecode(git("for-each-ref", *asked, cwd=user.top)).split("\n")[:-1]:
        commit, ref, target, mark = row.split(" ", 3)
        current = ref if mark == "*" else current
        if target:
            (own / ref).parent.mkdir(parents=True, exist_ok=True)
            (own / ref).write_bytes(os.fsencode(f"ref: {target}\n"))
        else:
            packed.append(f"{commit} {ref}\n")
    (own / "packed-refs").write_bytes(os.fsencode("".join(packed)))
    return current
