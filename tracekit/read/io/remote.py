"""Files in S3-compatible storage. The endpoint and the keys come from the usual AWS settings."""

import contextlib
import glob
from collections.abc import Iterator
from typing import Any, BinaryIO

from tracekit.errors import TracekitError

_SCHEME = "s3://"


def is_remote(path: str) -> bool:
    return path.startswith(_SCHEME)


@contextlib.contextmanager
def _storage(path: str) -> Iterator[Any]:
    try:
        import botocore.exceptions
        import s3fs
    except ImportError:
        raise TracekitError(f"{path}: S3 needs an extra; in a clone of tracekit, run: pip install '.[s3]'") from None
    if not path.removeprefix(_SCHEME).partition("/")[0]:
        raise TracekitError(f"{path}: name a bucket, as in s3://BUCKET/FOLDER")
    try:
        yield s3fs.S3FileSystem(use_listings_cache=False)
    except BrokenPipeError:
        raise
    except (OSError, botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError) as error:
        cause = "no such bucket or file" if isinstance(error, FileNotFoundError) else str(error).partition("\n")[0]
        raise TracekitError(f"{path}: {cause}; check the address, AWS_ENDPOINT_URL and your AWS keys") from None


def sizes(address: str) -> dict[str, int]:
    """The file at an address, those under it, or those that fit it as a pattern. Hidden ones are left out."""
    with _storage(address) as storage:
        found: dict[str, Any] = {}
        is_pattern = glob.has_magic(address) and not storage.exists(address)
        for top in storage.glob(address) if is_pattern else [address.removeprefix(_SCHEME).rstrip("/")]:
            if is_pattern and top.count("/.") > address.count("/."):
                continue
            inside = storage.find(top, detail=True).items()
            found |= {name: each for name, each in inside if "/." not in name[len(top) :] and not name.endswith("/")}
        if not found:
            raise FileNotFoundError
        return {_SCHEME + name: found[name]["size"] for name in sorted(found, key=lambda name: name.split("/"))}


@contextlib.contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    with _storage(path) as storage, storage.open(path, "rb", cache_type="none") as file:
        yield file


def read(path: str, start: int, end: int | None) -> bytes:
    with _storage(path) as storage:
        return bytes(storage.cat_file(path, start=start, end=end))


def require(folder: str) -> None:
    """Fail before any work is done if the folder's bucket cannot be reached."""
    with _storage(folder) as storage:
        bucket, prefix, _ = storage.split_path(folder)
        storage.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)


def write(path: str, data: bytes) -> None:
    with _storage(path) as storage:
        storage.pipe_file(path, data)


def remove(folder: str) -> None:
    """Uses botocore, because the event loop of s3fs does not work in a finalizer or while Python exits."""
    with _storage(folder) as storage:
        import botocore.session

        bucket, prefix, _ = storage.split_path(folder)
        with contextlib.closing(botocore.session.get_session().create_client("s3")) as client:
            for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix + "/"):
                if keys := [{"Key": each["Key"]} for each in page.get("Contents", [])]:
                    client.delete_objects(Bucket=bucket, Delete={"Objects": keys})
