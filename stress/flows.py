"""Workflows with known results, whose generators leave a file for as long as they are open."""

import os
import time
import uuid

import numpy as np

import jupyflow as jf

ROWS, ITEMS = 24, 40


def picture(n, salt):
    time.sleep(0.005)
    return np.full(300_000, n + salt, np.int32)


def mean_of(rows):
    return sum(rows) // len(rows)


def contrast(image, mean):
    print("measured")
    return int(image[0] - mean[-1])


def batch(flow, salt):
    """Give an output with large values, a group and a lookup, and its values."""
    pictures = flow.values(range(ROWS)).then(picture, salt=salt)
    out = pictures.then(contrast, pictures.group().then(mean_of))
    return out, [n - (ROWS - 1) // 2 for n in range(ROWS)]


def items(n, salt, folder):
    os.mkdir(mark := os.path.join(folder, f"{os.getpid()}-{uuid.uuid4().hex}"))
    try:
        for item in range(ITEMS):
            time.sleep(0.0005)
            yield n + salt + item
    finally:
        os.rmdir(mark)


def slowly(item, by=0):
    time.sleep(0.0005)
    return item + by


def backwards(items):
    yield from reversed(list(items))


def total(a: jf.Stream, b: jf.Stream):
    return sum(item for _, item in jf.merge(a=a, b=b))


def streams(flow, salt, folder):
    """Give an output with branches, threads, a buffer that must grow and a merge."""
    source = flow.values(range(4)).then(items, salt=salt, folder=os.fspath(folder))
    out = source.then(slowly).then(total, source.then(backwards).then(slowly))
    return out, [2 * sum(range(n + salt, n + salt + ITEMS)) for n in range(4)]


def either(kind, salt, folder):
    """Give one of the two, with the cache on for odd salts."""
    flow = jf.Workflow(cache=bool(salt % 2))
    return batch(flow, salt) if kind == "batch" else streams(flow, salt, folder)
