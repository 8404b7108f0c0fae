"""The user's own images, arrays and tokens, against what torchvision and NumPy make of them."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from program import PROGRAM, InFolder, main, skip_without

skip_without("torchvision")

import numpy as np  # noqa: E402
from PIL import Image, ImageOps  # noqa: E402

LAYERS = [{"conv": {"out": 4, "kernel": 3}}, "relu", {"linear": {"out": "classes"}}]
MODELS = {
    "net.yaml": {"input": [3, 8, 8], "classes": 3, "layers": LAYERS},
    "normed.yaml": {
        "input": [3, 8, 8],
        "classes": 3,
        "layers": [{"linear": {"out": 4}}, "batch_norm", {"linear": {"out": "classes"}}],
    },
    "words.yaml": {
        "input": [8],
        "input_type": "tokens",
        "vocabulary": 300,
        "layers": [
            {"embedding": {"count": 300, "out": 8}},
            {"linear": {"out": 300, "flatten": False}},
        ],
    },
}


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def peak_mib(command: list[Any], folder: Path) -> float:
    """Of its largest process. A small Python starts it, since a child inherits the peak."""
    code = (
        "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-S", "-c", code, *command], cwd=folder, stderr=subprocess.STDOUT
    )
    return int(printed.split()[-1]) / 1024


class WithData(InFolder):
    program: Path

    @classmethod
    def setUpClass(cls) -> None:
        """A copy with only the plugins that are needed. Probing CUDA's takes more time and memory
        than all the rest."""
        root = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, root)
        plugins = Path("lib/bench-host/plugins")
        (root / plugins).mkdir(parents=True)
        for name in ("cpu", "reference", "sgd_cpu", "set_to_none", "pytorch"):
            (root / plugins / f"{name}.so").symlink_to(PROGRAM.parents[1] / plugins / f"{name}.so")
        (root / "share").symlink_to(PROGRAM.parents[1] / "share")
        (root / "bin").mkdir()
        cls.program = Path(shutil.copy(PROGRAM, root / "bin"))

    def call(self, *words: str | Path, code: int = 0, program: Path = PROGRAM) -> str:
        return super().call(*words, code=code, program=self.program)

    def setUp(self) -> None:
        super().setUp()
        variables = {"XDG_CACHE_HOME": str(self.folder), "BENCH_HOST_PYTHON": sys.executable}
        self.enterContext(mock.patch.dict(os.environ, variables))
        self.cache = self.folder / "bench-host/prepared"
        for name, model in MODELS.items():
            (self.folder / name).write_text(json.dumps(model))

    def new_file(self, name: str) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def write_images(self, root: str, count: int) -> None:
        for i in range(count):
            Image.fromarray(noise(9 + i, 12, 3)).save(
                self.new_file(f"{root}/{'abc'[i % 3]}/{i}.png")
            )

    def resolve(self, data: Any, code: int = 0, **more: Any) -> str:
        scenario = {"model": "net.yaml", "backend": "reference", "batch": 4, "data": data, **more}
        (self.folder / "s.yaml").write_text(json.dumps(scenario))
        return self.call("s.yaml", "--dry-run", code=code)

    def prepared(self, data: Any, **more: Any) -> list[Any]:
        """The training samples and their labels, and then the test set's, from a new cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        self.printed = self.resolve(data, **more)
        (file,) = self.cache.glob("*.set")
        packed = file.read_bytes()
        (size,) = struct.unpack("<Q", packed[-16:-8])
        facts = json.loads(packed[-16 - size : -16])
        dtype = ["u1", "f4", "i4", "i4"][facts["kind"]]
        arrays: list[Any] = []
        for count in (facts["train_count"], facts["test_count"]):
            samples = np.frombuffer(
                packed, dtype, count * np.prod(facts["input"]) + facts["kind"] // 3
            )
            packed = packed[-(-samples.nbytes // 4) * 4 :]
            arrays += [samples, np.frombuffer(packed, "i4", count)]
            packed = packed[4 * count :]
        return arrays

    def assert_same(self, got: list[Any], wanted: list[Any]) -> None:
        for mine, theirs in zip(got, wanted, strict=True):
            np.testing.assert_array_equal(mine, np.ravel(theirs))


class Images(WithData):
    def write_odd_images(self) -> None:
        rgb = Image.fromarray(noise(37, 23, 3))
        odd: list[tuple[str, Any, dict[str, Any]]] = [
            ("Zebra/grey.JPG", rgb.convert("L"), {}),
            ("Zebra/cmyk.jpeg", Image.fromarray(noise(19, 30, 4), "CMYK"), {}),
            ("Zebra/deep/progressive.jpg", rgb, {"progressive": True}),
            ("Zebra/deep-er/tiny.jpg", rgb.resize((1, 3)), {}),
            ("ant/palette.png", rgb.quantize(13), {"transparency": 2, "bits": 4}),
            ("ant/alpha.PNG", Image.fromarray(noise(8, 61, 4)), {}),
            ("ant/grey alpha.png", Image.fromarray(noise(11, 8, 2)), {}),
            ("ant/misnamed.jpg", rgb, {"format": "png"}),
            ("ant/bits.png", rgb.convert("1"), {}),
            ("été/16.png", Image.fromarray(noise(9, 9).astype(np.uint16) * 257), {}),
        ]
        for name, image, options in odd:
            image.save(self.new_file(f"set/train/{name}"), **options)
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x0112] = orientation
            for kind in ("jpg", "png"):
                rgb.save(self.new_file(f"set/train/été/{orientation}.{kind}"), exif=exif)
        shutil.copytree(self.folder / "set/train", self.folder / "set/val")

    def test_pixels_and_labels_are_torchvisions(self) -> None:
        from torchvision import datasets, transforms

        def load(path: str) -> Any:
            with Image.open(path) as image:
                if image.mode == "I;16":  # Pillow would clip it.
                    return Image.fromarray((np.array(image) >> 8).astype(np.uint8)).convert("RGB")
                return ImageOps.exif_transpose(image).convert("RGBA").convert("RGB")

        self.write_odd_images()
        folder = datasets.ImageFolder(self.folder / "set/train", loader=load)
        for stray in ("ant/Thumbs.db", "ant/._alpha.PNG", ".ipynb_checkpoints/a.png", "notes.txt"):
            self.new_file(f"set/train/{stray}").write_text("stray")
        (self.folder / "set/train/ant/loop").symlink_to("..")
        bicubic = transforms.InterpolationMode.BICUBIC
        for sizes, options, steps in [
            ([3, 8, 8], {}, [transforms.Resize(8)]),
            ([1, 27, 27], {}, [transforms.Grayscale(), transforms.Resize(27)]),
            (
                [3, 6, 9],
                {"resize": 12, "interpolation": "bicubic"},
                [transforms.Resize(12, bicubic)],
            ),
        ]:
            crop = [transforms.CenterCrop(sizes[1:]), transforms.PILToTensor()]
            wanted = np.stack([transforms.Compose(steps + crop)(image) for image, _ in folder])
            got = self.prepared({"path": "set", **options}, input=sizes)
            self.assert_same(got, [wanted, folder.targets] * 2)

    def test_one_tree_gets_a_seeded_split_of_each_class(self) -> None:
        self.write_images("images", 30)
        first = self.prepared("images/")
        self.assertIn("10% of each class is held out", self.printed)
        self.assertEqual(list(first[3]), [0, 1, 2])
        self.assert_same(self.prepared("images", seed=5), first)
        other = self.prepared("images", **{"data.split_seed": 1})
        self.assertFalse(np.array_equal(first[2], other[2]))

    def test_a_test_set_that_lacks_a_class_keeps_the_numbers(self) -> None:
        self.write_images("set/train", 6)
        self.write_images("set/test", 3)
        shutil.rmtree(self.folder / "set/test/a")
        self.assertEqual(list(self.prepared("set")[3]), [1, 2])
        (self.folder / "set/test/c").rename(self.folder / "set/test/d")
        self.assertIn("test/d: the training set has no such class", self.resolve("set", 2))

    def test_folders_of_splits_are_never_taken_for_classes(self) -> None:
        self.write_images("set/Training_set", 6)
        self.write_images("set/test_set", 3)
        self.assertEqual(list(self.prepared("set")[3]), [0, 1, 2])
        for old, new in (("a", "train"), ("b", "test")):
            (self.folder / "set/Training_set" / old).rename(self.new_file(f"flat/{new}"))
        self.assertIn("expected a folder of images for each", self.resolve("flat", 2))
        (self.folder / "flat/test").rename(self.folder / "flat/car")
        self.assertIn("in 2 classes", self.resolve("flat"))

    def test_memory_does_not_grow_with_the_set(self) -> None:
        """The sets take 32 and 79 MiB. Decoding holds up to 24."""
        model = {"input": [3, 128, 128], "classes": 2}
        pooled = ["global_avg_pool", {"linear": {"out": "classes"}}]
        (self.folder / "pooled.yaml").write_text(json.dumps(model | {"layers": pooled}))
        Image.fromarray(noise(8, 8)).save(self.folder / "one.png")
        peaks = []
        for count in (680, 1680):
            for i in range(count):
                self.new_file(f"{count}/{i % 2}/{i}.png").symlink_to(self.folder / "one.png")
            data = {"path": str(count), "resident_mib": 0}
            scenario = {"model": "pooled.yaml", "backend": "reference", "batch": 4, "data": data}
            (self.folder / "s.yaml").write_text(
                json.dumps(scenario | {"explain": False, "measure": {"steps": 3}})
            )
            peaks.append(peak_mib([self.program, "s.yaml"], self.folder))
        self.assertLess(peaks[1] - peaks[0], 10)

    def test_every_damaged_file_is_named_and_nothing_is_cached(self) -> None:
        self.write_images("set", 6)
        for kind in ("jpg", "png"):
            file = self.new_file(f"set/a/cut.{kind}")
            Image.fromarray(noise(40, 40, 3)).save(file)
            file.write_bytes(file.read_bytes()[:-400])
        self.new_file("set/b/empty.png").touch()
        self.new_file("set/c/page.jpg").write_text("<html>")
        printed = self.resolve("set", 2)
        for name in ("cut.jpg", "cut.png", "empty.png", "page.jpg"):
            self.assertIn(f"{name}: cannot read this image", printed)
        self.assertEqual([file.suffix for file in self.cache.iterdir()], [".lock"])

    def test_the_cache_serves_only_what_is_current_and_whole(self) -> None:
        self.write_images("set", 6)
        changed = self.folder / "set/a/0.png"
        Image.new("RGB", (8, 8), "red").save(changed, compress_level=0)
        self.assertIn("decoding", self.resolve("set"))
        self.assertNotIn("decoding", self.resolve("set"))
        before = changed.stat()
        Image.new("RGB", (8, 8), "blue").save(changed, compress_level=0)
        os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(changed.stat().st_size, before.st_size)
        self.assertIn("decoding", self.resolve("set"))
        (file,) = self.cache.glob("*.set")
        whole = file.read_bytes()
        for damaged in (whole[:100], b"x" + whole[1:]):
            file.write_bytes(damaged)
            self.assertIn("decoding", self.resolve("set"))
            self.assertEqual(file.read_bytes()[:-8], whole[:-8])


class Arrays(WithData):
    x = noise(12, 3, 8, 6)
    y = np.arange(12) % 3

    def test_every_order_type_and_naming_gives_the_same_set(self) -> None:
        x, y, last = self.x, self.y, self.x.transpose(0, 2, 3, 1)
        usual = ("x_train", "y_train", "x_test", "y_test")
        for names, images, labels in [
            (usual, x, y),
            (("X_train", "Y_train", "X_val", "Y_val"), last, y[:, None].astype("u1")),
            (
                ("trainX", "trainY", "testX", "testY"),
                np.asfortranarray(last, ">i2"),
                y.astype(">f8"),
            ),
            (("images", "labels", "test_images", "test_labels"), x / 255, np.eye(3, dtype=bool)[y]),
            (usual, (last / 255).astype("f2"), y.astype("u8")),
            (usual, np.asfortranarray(x, ">f4"), np.asfortranarray(np.eye(3)[y])),
        ]:
            arrays = dict(zip(names, [images, labels] * 2, strict=True))
            np.savez_compressed(self.folder / "set.npz", names=np.array(["a", None]), **arrays)
            self.assert_same(self.prepared("set.npz"), [x, y] * 2)
        for name, array in zip(usual, [last, y] * 2, strict=True):
            np.save(self.new_file(f"loose/{name}.npy"), array)
        for path in ("loose", "loose/x_train.npy"):
            self.assert_same(self.prepared(path), [x, y] * 2)

    def test_idx_files_may_have_other_names_and_colours(self) -> None:
        last = self.x.transpose(0, 2, 3, 1)
        for family, labels in (("digits", self.y), ("letters", self.y[::-1])):
            for split in ("train", "test"):
                for part, array in (("images", last), ("labels", labels.astype("u1"))):
                    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
                    file = self.new_file(f"set/e-{family}-{split}-{part}-idx{array.ndim}-ubyte.gz")
                    file.write_bytes(gzip.compress(header + array.tobytes()))
        self.assertIn("Give one file", self.resolve("set", 2))
        got = self.prepared({"name": "idx", "path": "set/e-letters-train-images-idx4-ubyte.gz"})
        self.assert_same(got, [self.x, self.y[::-1]] * 2)

    def test_floats_that_are_no_pixels_keep_their_values(self) -> None:
        x = np.random.default_rng(0).normal(size=self.x.shape).astype("f4")
        np.savez(self.folder / "set.npz", x=x, y=self.y, x_test=x, y_test=self.y)
        self.assert_same(self.prepared("set.npz"), [x.transpose(0, 2, 3, 1), self.y] * 2)
        self.assertIn("fed as floats", self.printed)
        self.assertIn("fed as floats", self.resolve("set.npz", 2, augment=True))

    def test_what_makes_no_set_is_refused_with_the_cause(self) -> None:
        x, y = self.x, self.y
        for arrays, message in [
            ({"x": x, "y": y[:5]}, "5 labels for 12 samples"),
            ({"x": x, "y": y - 1}, "record 1 has the label -1"),
            ({"x": x, "y": y + 0.5}, "record 1 has the label 0.5"),
            ({"x": x, "y": y.astype(str)}, "set.npz: y: expected floats"),
            ({"x": np.where(x == x[7, 0, 0, 0], np.nan, x), "y": y}, "holds nan"),
            ({"x": noise(12, 3, 8, 3), "y": y}, "channels: first"),
            ({"cats": x, "dogs": x}, "Found: cats, dogs"),
        ]:
            np.savez(self.folder / "set.npz", **arrays)
            self.assertIn(message, self.resolve("set.npz", 2))
        np.savez(self.folder / "set.npz", x, y)
        self.resolve("set.npz")
        damaged = bytearray((self.folder / "set.npz").read_bytes())
        damaged[500] ^= 1
        (self.folder / "set.npz").write_bytes(damaged)
        self.assertIn("set.npz: the archive is damaged", self.resolve("set.npz", 2))


class Tokens(WithData):
    ids = np.random.default_rng(0).integers(0, 300, 100)

    def test_each_form_of_file_gives_the_same_text(self) -> None:
        def llm_c(magic: int, dtype: str) -> bytes:
            return struct.pack("<3i1012x", magic, 1, 100) + bytes(self.ids.astype(dtype).data)

        flat = [self.ids.astype(dtype).tobytes() for dtype in ("u2", "u4", "i8")]
        for content in (*flat, llm_c(20240520, "u2"), llm_c(20240801, "u4")):
            for name in ("train", "val"):
                self.new_file(f"text/{name}.bin").write_bytes(content)
            got = self.prepared({"name": "tokens", "path": "text/train.bin"}, model="words.yaml")
            self.assert_same(got[::2], [self.ids[:97]] * 2)
        np.save(self.new_file("shards/web_train_1.npy"), self.ids[:13])
        np.save(self.new_file("shards/web_train_2.npy"), self.ids[13:])
        got = self.prepared("shards", model="words.yaml")
        self.assert_same(got[::2], [self.ids[:89], self.ids[88:97]])

    def test_what_the_model_cannot_take_is_refused(self) -> None:
        for content, message in [
            (np.r_[self.ids[:20], 300, self.ids].astype("u2").tobytes(), "token 21 has the id 300"),
            (self.ids[:8].astype("u2").tobytes(), "there are 8 tokens"),
            (b"To be, or not to be. " * 10, "this is text"),
            (struct.pack("<3i1020x", 20240520, 1, 100), "counts 100 tokens, but 4 follow"),
        ]:
            (self.folder / "text.bin").write_bytes(content)
            self.assertIn(message, self.resolve("text.bin", 2, model="words.yaml"))
        self.assertIn("the model takes images", self.resolve("text.bin", 2))


class Training(WithData):
    def train_alike(self, **scenario: Any) -> None:
        """Resident and streamed, on the host and on PyTorch."""
        cases: list[Any] = [{"backend": "reference", "data.resident_mib": mib} for mib in (1, 0)]
        cases += [{"backend": {"name": "pytorch", "mode": "eager"}, "data.resident_mib": 0}]
        resident, *streamed = self.cells(
            cases=cases,
            batch=4,
            eval_batch=2,
            epochs=2,
            optimizer={"name": "sgd", "lr": 0.01},
            **scenario,
        )
        self.assertNotIn("input_wait_ms", resident)
        self.assertTrue(resident["verified"])
        for cell, tolerance in zip(streamed, (0, 1e-4), strict=True):
            self.assertTrue(cell["verified"])
            self.assertGreater(cell["input_wait_ms"], 0)
            self.assertLess(0, cell["input_wait_seconds"])
            self.assertLess(cell["input_wait_seconds"], cell["train_seconds"])
            for got, wanted in zip(cell["epochs"], resident["epochs"], strict=True):
                for loss in ("train_loss", "test_loss"):
                    self.assertAlmostEqual(got[loss], wanted[loss], delta=tolerance)

    def test_augmented_images_with_views_and_a_last_batch_of_one(self) -> None:
        self.write_images("set/train", 13)
        self.write_images("set/val", 5)
        augment = {"padding": 2, "border": "reflect", "flip": "alternate"}
        data = {"path": "set", "mean": [0.4, 0.5, 0.6], "deviation": 0.2}
        self.train_alike(model="normed.yaml", data=data, augment=augment, test_views=6)

    def test_tokens(self) -> None:
        Tokens.ids.astype("u2").tofile(self.folder / "text.bin")
        self.train_alike(model="words.yaml", data="text.bin", accumulate_steps=2)

    def test_floats(self) -> None:
        np.savez(self.folder / "set.npz", x=Arrays.x / 100 - 1, y=Arrays.y)
        (cell,) = self.cells(
            model="net.yaml", backend="reference", batch=4, epochs=1, data="set.npz"
        )
        self.assertTrue(cell["verified"])


if __name__ == "__main__":
    main()
