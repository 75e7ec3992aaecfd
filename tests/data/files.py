"""Writes small data sets in the published formats."""

import io
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from scipy.io import savemat


def sample(count, classes, seed):
    images = np.random.default_rng(seed).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    return images, np.arange(count) % classes


def samples(classes=10):
    return {"train": sample(20, classes, 0), "test": sample(10, classes, 1)}


def write_cifar(root, splits, classes=10, packed=False):
    folder, key = ("cifar-10-batches-py", "labels")
    batches = {"test_batch": splits["test"]}
    parts = zip(*(np.split(array, 5) for array in splits["train"]), strict=True)
    batches |= {f"data_batch_{number}": part for number, part in enumerate(parts, 1)}
    if classes == 100:
        folder, key, batches = "cifar-100-python", "fine_labels", splits
    contents = {}
    for name, (images, labels) in batches.items():
        # A row is 1,024 red values, then green, then blue. The real files name numpy.core.
        planes = np.hstack([images[..., colour].reshape(-1, 1024) for colour in range(3)])
        data = pickle.dumps({"data": planes, key: labels.tolist()}, protocol=2)
        contents[f"{folder}/{name}"] = data.replace(b"numpy._core", b"numpy.core")

    (root / folder).parent.mkdir(parents=True, exist_ok=True)
    if not packed:
        (root / folder).mkdir()
        for name, data in contents.items():
            (root / name).write_bytes(data)
        return root / folder
    path = root / f"cifar-{classes}-python.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, data in reversed(contents.items()):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def write_svhn(root, splits):
    root.mkdir(parents=True, exist_ok=True)
    for split, (images, digits) in splits.items():
        labels = np.array([[digit or 10] for digit in digits], dtype=np.uint8)
        savemat(root / f"{split}_32x32.mat", {"X": images.transpose(1, 2, 3, 0), "y": labels})


def write_parquet(root, splits, columns=("img", "label"), shards=1):
    root.mkdir(parents=True, exist_ok=True)
    for split, (images, labels) in splits.items():
        for shard, rows in enumerate(np.array_split(np.arange(len(labels)), shards)):
            cells = [{"bytes": png(image), "path": None} for image in images[rows]]
            table = pa.table(dict(zip(columns, (cells, labels[rows]), strict=True)))
            pq.write_table(table, root / f"{split}-{shard:05}-of-{shards:05}.parquet")


def png(pixels):
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "PNG")
    return encoded.getvalue()


def assert_holds(data, splits):
    data.prepare_data()
    for name, (images, labels) in splits.items():
        split = getattr(data.splits, name)
        np.testing.assert_array_equal(split.images, images)
        np.testing.assert_array_equal(split.labels, labels)


def coloured(count, classes=3, seed=0, size=8):
    """Noise, in which a class's own channel is brighter: easy to learn."""
    images = np.random.default_rng(seed).integers(100, size=(count, size, size, 3), dtype=np.uint8)
    labels = np.arange(count) * classes // count
    images[np.arange(count), :, :, labels % 3] += 150
    return images, labels


def write_folders(root, split, names=("ant", "bee", "cat")):
    for row, (pixels, label) in enumerate(zip(*split, strict=True)):
        (root / names[label]).mkdir(parents=True, exist_ok=True)
        (root / names[label] / f"{row}.png").write_bytes(png(pixels))
    return root
