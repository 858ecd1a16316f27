"""Writes an OLE compound file, by Microsoft's specification [MS-CFB]."""

import struct
from pathlib import Path

import numpy as np

FREE, END, TABLE, TABLE_LIST = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD, 0xFFFFFFFC
SMALL = 4096


class Sectors:
    """Chains run backwards in runs of three, so that a reader must follow them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.links: list[int] = []
        self.held: dict[int, bytes] = {}

    def add(self, data: bytes) -> int:
        count = -(-len(data) // self.size)
        places = [len(self.links) + k for k in sorted(range(count), key=lambda k: -(k // 3))] + [END]
        self.links += [FREE] * count
        for k, place in enumerate(places[:-1]):
            self.links[place] = places[k + 1]
            self.held[place] = data[k * self.size : (k + 1) * self.size].ljust(self.size, b"\0")
        return places[0]


def words(values: list[int], size: int) -> bytes:
    data = np.array(values, "<u4").tobytes()
    return data + b"\xff" * (-len(data) % size)


def write_compound(path: str, streams: dict[str, bytes], size: int = 4096, gap: int = 0) -> None:
    """`size` is that of a sector, 512 or 4096. `gap` bytes lie unused before the streams."""
    large, small = Sectors(size), Sectors(64)
    large.links += [FREE] * (gap // size)
    # Name, kind, next sibling, child, first sector and length.
    entries = {"": ["Root Entry", 5, FREE, FREE, END, 0]}
    folders = {name.rsplit("/", k)[0] for name in streams for k in range(1, name.count("/") + 1)}
    for name in sorted({*streams, *folders}, key=lambda name: (-name.count("/"), len(name), name.upper()))[
        ::-1
    ]:
        folder, _, last = name.rpartition("/")
        data = streams.get(name, b"")
        start = (small if len(data) < SMALL else large).add(data)
        entries[name] = [last, 2 if name in streams else 1, entries[folder][3], FREE, start, len(data)]
        entries[folder][3] = len(entries) - 1
    pool = b"".join(small.held[k] for k in sorted(small.held))
    entries[""][4:] = large.add(pool), len(pool)
    small_table = words(small.links, size)
    small_start = large.add(small_table)
    listing = b"".join(
        struct.pack("<64sHBBIII36xIQ", name.encode("utf-16le"), 2 * len(name) + 2, kind, 1, FREE, *rest)
        for name, kind, *rest in entries.values()
    )
    listing_start = large.add(listing)

    each, first = size // 4, len(large.links)
    tables = first // (each - 2) + 1
    lists = max(0, -(-(tables - 109) // (each - 1)))
    places = list(range(first, first + tables))
    tail = words(large.links + [TABLE] * tables + [TABLE_LIST] * lists, size * tables)
    for k in range(lists):
        tail += words(places[109 + k * (each - 1) :][: each - 1], size - 4)
        tail += struct.pack("<I", first + tables + k + 1 if k + 1 < lists else END)
    is_new = size == 4096
    header = struct.pack(
        "<8s16x5H6x9I",
        *(bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 3 + is_new, 0xFFFE, size.bit_length() - 1, 6),
        *(is_new * -(-len(listing) // size), tables, listing_start, 0, SMALL),
        *(small_start, len(small_table) // size, first + tables if lists else END, lists),
    )
    with Path(path).open("wb") as file:
        file.write(header + words(places[:109], 4 * 109))
        for place, data in [*large.held.items(), (first, tail)]:
            file.seek((place + 1) * size)
            file.write(data)
