"""Shortcuts on the buffers of Arrow's strings, where its general kernels take most of the time."""

import numpy as np
import pyarrow as pa


def buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts, with the end of the last; and the bytes."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)


def split_in_place(block: bytes, separator: str) -> pa.ListArray:
    """The lines of a block, each as cell, separator, cell, ..., line end. No text is copied."""
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
    bounds = np.zeros(2 * len(ends) + 1, np.int32)
    bounds[1::2] = ends
    np.add(bounds[1::2], 1, out=bounds[2::2])
    parts = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(bounds), pa.py_buffer(block))
    lines = np.append(0, 2 * np.flatnonzero(data.take(ends) == ord("\n")) + 2)
    return pa.ListArray.from_arrays(lines.astype(np.int32), parts)


def encode(texts: pa.Array) -> pa.DictionaryArray:
    """`dictionary_encode`, hashing as integers the ids that differ only in their last 8 bytes."""
    bounds, data = buffers(texts)
    length = int(bounds[1] - bounds[0]) if len(texts) else 0
    if length < 16 or (np.diff(bounds) != length).any():
        return texts.dictionary_encode()

    def words(at: int) -> np.ndarray:
        return np.ndarray(len(texts), np.uint64, data, bounds[0] + at, (length,))

    for at in (*range(0, length - 16, 8), length - 16):
        if (words(at) != words(at)[0]).any():
            return texts.dictionary_encode()
    encoded = pa.array(words(length - 8).copy()).dictionary_encode()
    labels = np.tile(data[bounds[0] : bounds[1]], (len(encoded.dictionary), 1))
    labels[:, -8:] = encoded.dictionary.to_numpy().view(np.uint8).reshape(-1, 8)
    starts = pa.py_buffer(bounds[: len(labels) + 1] - bounds[0])
    dictionary = pa.StringArray.from_buffers(len(labels), starts, pa.py_buffer(labels))
    return pa.DictionaryArray.from_arrays(encoded.indices, dictionary, safe=False)
