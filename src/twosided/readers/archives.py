"""ZIP files, which workbooks and Inspect's logs both are."""

import os
import struct
import zipfile
import zlib

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.sources import Opened, check_packing, too_large

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the extra field.


class Archive:
    """Members are unpacked here and not by zipfile, which reads Zstandard only from Python 3.14, and which
    hides that a member is longer than it claims to be.
    """

    def __init__(self, source: Opened) -> None:
        self.source = source
        try:
            members = zipfile.ZipFile(source.stream).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            raise self.damaged() from None
        self.members = {member.filename: member for member in members}
        self.size = sum(member.file_size for member in members)
        check_packing(source.name, source.stream.seek(0, os.SEEK_END), self.size)

    def damaged(self) -> InputError:
        return InputError(f"{self.source.name} is damaged or cut short. Save it or copy it again.")

    def read(self, name: str) -> bytes:
        import zstandard

        member, stream = self.members.get(name), self.source.stream
        if member is None:
            raise self.damaged()
        if max(member.file_size, member.compress_size) > limits.MEMORY_BYTES:
            raise too_large(self.source.name, limits.MEMORY_BYTES, "one part of an archive")
        try:
            stream.seek(member.header_offset)
            stream.seek(sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
            data = stream.read(member.compress_size)
            if member.compress_type == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.file_size + 1)
            elif member.compress_type == _ZSTANDARD:
                unpacker = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
                data = unpacker.read(member.file_size + 1)
        except (struct.error, zlib.error, zstandard.ZstdError, ValueError, OverflowError):
            raise self.damaged() from None
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise self.damaged()
        return data
