import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

import gtree
from gtree.datasets import RelationsGame
from gtree.io.images import Images, as_images
from gtree.support.files import InputError

GAME = RelationsGame("columns", count=6)
PIXELS = GAME.pixels(np.arange(6))


def test_a_saved_set_is_read_back(tmp_path):
    GAME.save(tmp_path / "set.npz")
    found, expected = gtree.read_images(tmp_path / "set.npz").batch(range(6)), GAME.batch(range(6))
    assert all(found[key].equal(expected[key]) for key in ("image", "y", "task"))


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": PIXELS.astype(np.int64), "labels": GAME.y[:, None]},
        {"Images": PIXELS.astype(">f4"), "LABELS": GAME.y.astype(bool)},
        {"images": np.asfortranarray(PIXELS), "labels": np.eye(2)[GAME.y]},
    ],
)
def test_other_ways_to_store_them(tmp_path, arrays):
    np.savez(tmp_path / "set.npz", **arrays)
    images = gtree.read_images(tmp_path / "set.npz")
    assert (images.pixels(np.arange(6)) == PIXELS).all()
    assert images.y.tolist() == GAME.y.tolist()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": PIXELS}, r"it has \['x'\]"),
        ({"images": PIXELS, "label": GAME.y}, "'label'"),
        ({"images": PIXELS / 256}, "pixels must be whole numbers from 0 to 255, got 0.5"),
        ({"images": PIXELS.astype(int) - 1}, "got -1"),
        ({"images": PIXELS.transpose(0, 3, 1, 2)}, r"got \[6, 3, 36, 36\]"),
        ({"images": PIXELS, "labels": GAME.y[:5]}, "each of the 6 images"),
        ({"images": PIXELS, "labels": np.ones((6, 2))}, "one-hot"),
        ({"images": PIXELS, "tasks": np.arange(6)}, "from 0 to 4, got 5"),
        ({"images": PIXELS, "labels": np.array([{}] * 6)}, "must be numbers, got object"),
    ],
)
def test_faults_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(InputError, match=f"set.npz: .*{cause}"):
        gtree.read_images(tmp_path / "set.npz")


@pytest.mark.parametrize(("count", "cause"), [(10**9, "N from 1 to 2,000,000"), (9, "damaged")])
def test_a_header_is_not_believed(tmp_path, count, cause):
    header = {"descr": "|u1", "fortran_order": False, "shape": (count, 36, 36, 3)}
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as out, out.open("images.npy", "w") as file:
        npy.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=cause):
        gtree.read_images(tmp_path / "set.npz")


def test_other_files_are_refused(write, tmp_path):
    with pytest.raises(InputError, match=r"no \.npz file"):
        gtree.read_images(write("set.npz", "text,label"))
    with pytest.raises(InputError, match="cannot be read"):
        gtree.read_images(tmp_path / "none.npz")


def test_a_file_with_a_password_or_a_broken_header_is_refused(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "set.npz", "w") as out:
        out.writestr("images.npy", b"\x93NUMPY\x01\x00\x04\x00{((\n")
    with pytest.raises(InputError, match="damaged"):
        gtree.read_images(file)
    content = bytearray(file.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # The flag of encryption.
    file.write_bytes(content)
    with pytest.raises(InputError, match="password"):
        gtree.read_images(file)


def test_examples_batches_and_arrays_are_the_same_images():
    for given in (list(GAME), GAME.batch(range(6)), [GAME.batch(range(5)), GAME[5]]):
        assert as_images(given).digest() == Images(PIXELS, GAME.y, GAME.tasks).digest()
    assert as_images([PIXELS[0], GAME[1].image]).digest() == Images(PIXELS[:2]).digest()
