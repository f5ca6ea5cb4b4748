"""Reading many files of a commit with few calls of git, which works in a bare repository too."""

from collections.abc import Sequence

from mendloop.git.repo import Repo

LARGEST = 2**20


def listing(repo: Repo, revision: str) -> dict[str, str]:
    """Return the blob of every regular file, by path. Names that cannot be shown are left out."""
    entries = (entry.split("\t", 1) for entry in repo.fields("ls-tree", "-r", "-z", "--full-tree", revision))
    return {path: head.split()[2] for head, path in entries if head.startswith("100") and path.isprintable()}


def contents(repo: Repo, names: Sequence[str]) -> dict[str, bytes]:
    """Read the blobs with these names, such as `commit:path`, except those that are missing or too large."""

    def ask(mode: str, wanted: Sequence[str]) -> bytes:
        return repo.run("cat-file", mode, stdin="".join(f"{name}\n" for name in wanted).encode()) if wanted else b""

    names = [name for name in names if name.isprintable()]
    heads = ask("--batch-check=%(objecttype) %(objectsize) %(objectname)", names).splitlines()
    described = {name: head.decode().split(" ") for name, head in zip(names, heads, strict=True)}
    blobs = {name: head for name, head in described.items() if head[0] == "blob" and int(head[1]) <= LARGEST}
    output = ask("--batch", [head[2] for head in blobs.values()])
    end = -1
    found = {}
    for name, (_, size, _) in blobs.items():
        start = output.index(b"\n", end + 1) + 1
        end = start + int(size)
        found[name] = output[start:end]
    return found


def files(repo: Repo, revision: str, paths: Sequence[str]) -> dict[str, bytes]:
    # git would resolve `./x` against its working folder, and stop altogether at `../x`.
    plain = [path for path in dict.fromkeys(paths) if not {"", ".", ".."} & set(path.split("/"))]
    found = contents(repo, [f"{revision}:{path}" for path in plain])
    return {name.split(":", 1)[1]: content for name, content in found.items()}


def text(content: bytes) -> str:
    """Decode a file's content, or return "" for a binary file."""
    return "" if b"\0" in content else content.decode(errors="replace")
