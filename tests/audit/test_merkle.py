"""The tree and its signatures agree with published vectors, and with pymerkle.

The tree's vectors are those of Certificate Transparency's reference implementation of RFC 6962, as published in
github.com/transparency-dev/merkle (Google LLC, Apache 2.0). The signed note is the example of Go's
golang.org/x/mod/sumdb/note (The Go Authors, BSD).
"""

import base64

import pytest
from pymerkle import InmemoryTree

from latchlog.engine.audit import merkle
from latchlog.engine.audit.notes import Note, Signer, VerifierKey
from latchlog.engine.model.commits import Commit

INPUTS = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
LEAVES = [merkle.leaf_hash(bytes.fromhex(each)) for each in INPUTS]
ROOTS = [
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
LEAF_1 = "96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7"
LEAF_4 = "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b"
LEAF_6 = "b08693ec2e721597130641e8211e7eedccb4c26413963eee6c1e2ed16ffb1a5f"
NODE_2_3 = "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e"
NODE_4_5 = "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a"
NODE_6_7 = "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0"
NODE_4_7 = "6b47aaf29ee3c2af9af889bc1fb9254dabd31177f16232dd6aab035ca39bf6e4"
INCLUSIONS = [
    (0, 1, []),
    (0, 8, [LEAF_1, NODE_2_3, NODE_4_7]),
    (5, 8, [LEAF_4, NODE_6_7, ROOTS[3]]),
    (2, 3, [ROOTS[1]]),
    (1, 5, [ROOTS[0], NODE_2_3, LEAF_4]),
]
CONSISTENCIES = [
    (1, 1, []),
    (1, 8, [LEAF_1, NODE_2_3, NODE_4_7]),
    (6, 8, [NODE_4_5, NODE_6_7, ROOTS[3]]),
    (2, 5, [NODE_2_3, LEAF_4]),
    (6, 7, [NODE_4_5, LEAF_6, ROOTS[3]]),
]
WRONG = bytes(32)


def hashes(spans):
    return [merkle.root_of(LEAVES[start:end]) for start, end in spans]


def root(size):
    return bytes.fromhex(ROOTS[size - 1])


def spoilt(path):
    yield [*path, WRONG]
    for index in range(len(path)):
        yield path[:index] + path[index + 1 :]
        yield [*path[:index], WRONG, *path[index + 1 :]]


def test_the_published_roots():
    assert [merkle.root_of(LEAVES[:size]).hex() for size in range(1, 9)] == ROOTS


@pytest.mark.parametrize(("index", "size", "published"), INCLUSIONS)
def test_the_published_inclusion_proofs(index, size, published):
    path = hashes(merkle.inclusion_spans(index, size))
    assert [each.hex() for each in path] == published
    assert merkle.is_included(LEAVES[index], index, path, size=size, root=root(size))
    assert not any(merkle.is_included(LEAVES[index], index, bad, size=size, root=root(size)) for bad in spoilt(path))
    for other in {*range(-1, 10)} - {index}:
        assert not merkle.is_included(LEAVES[index], other, path, size=size, root=root(size))


@pytest.mark.parametrize(("old_size", "size", "published"), CONSISTENCIES)
def test_the_published_consistency_proofs(old_size, size, published):
    path = hashes(merkle.consistency_spans(old_size, size))
    assert [each.hex() for each in path] == published
    trees = {"old_size": old_size, "old_root": root(old_size), "size": size, "root": root(size)}
    assert merkle.is_consistent(path, **trees)
    assert not any(merkle.is_consistent(bad, **trees) for bad in spoilt(path))
    for change in ({"old_root": WRONG}, {"root": WRONG}, {"old_size": 0}, {"old_size": size + 1}):
        assert not merkle.is_consistent(path, **trees | change)


def test_a_tree_of_tiles_agrees_with_pymerkle(monkeypatch):
    monkeypatch.setattr(merkle, "TILE_LEAVES", 4)
    ours, theirs, leaves = merkle.Tree(), InmemoryTree(algorithm="sha256"), []
    for number in range(14):
        lines = [b"%d.%d" % (number, each) for each in range(1 + number * 7 % 10)]
        ours.add(Commit(len(leaves) + 1, len(leaves) + len(lines), "", b"\n".join(lines) + b"\n"))
        for line in lines:
            theirs.append_entry(line)
            leaves.append(merkle.leaf_hash(line))
    tiles = {start: leaves[start : start + 4] for start in range(0, len(leaves), 4)}
    for size in range(1, len(leaves) + 1):
        new_root = theirs.get_root(size)
        assert ours.hash_of((0, size), tiles) == new_root
        for index in range(size):
            path = [ours.hash_of(span, tiles) for span in merkle.inclusion_spans(index, size)]
            # pymerkle's path holds the leaf too, on its side of its sibling.
            their_path = theirs.prove_inclusion(index + 1, size).path
            assert path == [each for each in their_path if each != leaves[index]]
            path = [ours.hash_of(span, tiles) for span in merkle.consistency_spans(index + 1, size)]
            old_root = theirs.get_root(index + 1)
            assert merkle.is_consistent(path, old_size=index + 1, old_root=old_root, size=size, root=new_root)


def test_the_published_signed_note():
    signer = Signer("PeterNeumann", base64.b64decode("AYEKFALVFGyNhPJEMzD1QIDr+Y7hfZx09iUvxdXHKDFz")[1:])
    key = "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"
    text = "If you think cryptography is the answer to your problem,\nthen you don't know what your problem is.\n"
    signature = "x08go/ZJkuBS9UG/SffcvIAQxVBtiFupLLr8pAcElZInNIuGUgYN1FFYC2pZSNXgKvqfqdngotpRZb6KE6RyyBwJnAM="
    line = f"\N{EM DASH} PeterNeumann {signature}"
    assert str(signer.key) == key
    assert str(signer.sign(text)) == f"{text}\n{line}\n"
    assert VerifierKey.parse(key).has_signed(Note.parse(text, [line]))
    assert not VerifierKey.parse(key).has_signed(Note.parse(text.upper(), [line]))
