"""Microsoft's compound files (MS-CFB), which hold saved Outlook mail and locked documents."""

import struct

_END, _NONE, _TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def _chained(table, content, size):
    start, count = len(table), -(-len(content) // size)
    table += [*range(start + 1, start + count), _END]
    return start, content.ljust(count * size, b"\0")


def _packed(table):
    return struct.pack("<128I", *table, *[_NONE] * (128 - len(table)))


def compound(tree):
    """A dict is a storage. The streams must be small: 8 KiB in all, and each under 4."""
    entries, small_table, small = [], [], bytearray()

    def add(name, value):
        entry = {"name": name, "kind": 1, "next": _NONE, "child": _NONE, "start": 0, "size": 0}
        entries.append(entry)
        if isinstance(value, bytes):
            start, padded = _chained(small_table, value, 64)
            small.extend(padded)
            entry.update(kind=2, start=start, size=len(value))
            return entry
        before, link = entry, "child"
        for inner in sorted(value, key=lambda each: (len(each), each.upper())):
            before[link] = len(entries)
            before, link = add(inner, value[inner]), "next"
        return entry

    root, table = add("Root Entry", tree), [_TABLE, _END]
    start, streams = _chained(table, bytes(small), 512)
    root.update(kind=5, start=start, size=len(small))
    listing = b"".join(
        struct.pack("<64sHBB", name := each["name"].encode("utf-16-le"), len(name) + 2, each["kind"], 1)
        + struct.pack("<3I36xIQ", _NONE, each["next"], each["child"], each["start"], each["size"])
        for each in entries
    )
    listing += struct.pack("<68x3I48x", _NONE, _NONE, _NONE) * (-len(entries) % 4)
    first, directory = _chained(table, listing, 512)
    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    head += struct.pack("<10I", 0, 1, first, 0, 4096, 1, 1, _END, 0, 0).ljust(472, b"\xff")
    return head + _packed(table) + _packed(small_table) + streams + directory


def _properties(header, values):
    """MS-OXMSG 2.4."""
    streams = {}
    for number, value in values.items():
        kind, content = (0x102, value) if isinstance(value, bytes) else (0x1F, value.encode("utf-16-le"))
        streams[f"__substg1.0_{number:04X}{kind:04X}"] = content
        header += struct.pack("<HHIQ", kind, number, 6, len(content))
    return streams | {"__properties_version1.0": header}


def outlook_mail(sender, subject, text, name, content):
    by_value = struct.pack("<8xHHIQ", 3, 0x3705, 6, 1)
    mail = _properties(struct.pack("<8x4I8x", 0, 1, 0, 1), {0x37: subject, 0xC1F: sender, 0x1000: text})
    file = _properties(by_value, {0x3707: name, 0x3701: content})
    return compound(mail | {"__attach_version1.0_#00000000": file})


def locked_document():
    """The streams of MS-OFFCRYPTO 2.3.4, with noise for their content."""
    return compound(
        {"EncryptionInfo": b"\4\0\4\0\x40\0\0\0<encryption/>", "EncryptedPackage": bytes(range(256))}
    )
