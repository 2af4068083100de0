"""The data, read without logitlab so that every contender starts from the same arrays."""

import gzip
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

FOLDER = Path(os.environ.get("LOGITLAB_DATA", Path(__file__).parents[2] / "shared" / "data"))


def mnist() -> tuple[Any, Any]:
    def read(name: str, header: int) -> Any:
        content = gzip.decompress((FOLDER / "mnist" / name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return images, read("train-labels-idx1-ubyte.gz", 8)


def digits() -> tuple[Any, Any]:
    images, labels = mnist()
    return images / 255, labels


def digits_odd() -> tuple[Any, Any]:
    images, labels = digits()
    return images, labels % 2


def digits_01() -> tuple[Any, Any]:
    images, labels = mnist()
    images, labels = images[labels < 2], labels[labels < 2]
    deviation = images.std(axis=0)
    return (images - images.mean(axis=0)) / np.where(deviation > 0, deviation, 1), labels


def digits_35() -> tuple[Any, Any]:
    images, labels = mnist()
    kept = (labels == 3) | (labels == 5)
    return images[kept] / 255, (labels[kept] == 5).astype(int)


def digits_10_000() -> tuple[Any, Any]:
    images, labels = mnist()
    return images[:10_000] / 255, labels[:10_000]


def gaussian(
    rows: int, columns: int, classes: int = 2, correlation: float = 0.9
) -> tuple[Any, Any]:
    """Columns with correlation ** distance, and labels drawn from a logistic model."""
    generator = np.random.default_rng(0)
    values = generator.standard_normal((columns, rows))
    for column in range(1, columns):
        values[column] *= np.sqrt(1 - correlation**2)
        values[column] += correlation * values[column - 1]
    scores = generator.standard_normal((classes, columns)) @ values
    scores *= np.sqrt(2) / scores.std()
    labels = (scores + generator.gumbel(size=scores.shape)).argmax(axis=0)
    return np.ascontiguousarray(values.T), np.unique(labels, return_inverse=True)[1]


def chips() -> tuple[Any, Any]:
    first, second, labels = np.loadtxt(FOLDER / "ex2data2.txt", delimiter=",").T
    terms = [first ** (total - k) * second**k for total in range(1, 7) for k in range(total + 1)]
    return np.column_stack(terms), labels.astype(int)


def table(name: str, target: Any, **options: Any) -> tuple[Any, Any]:
    import pandas

    frame = pandas.read_csv(FOLDER / name, **options)
    labels = np.unique(frame.pop(target), return_inverse=True)[1]
    return np.ascontiguousarray(frame, float), labels


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A file that takes a while to make, kept in the system's folder for temporary files."""
    path = Path(tempfile.gettempdir()) / f"logitlab-benchmark-{name}"
    if not path.exists():
        write(draft := path.with_name(f"draft-{path.name}"))
        draft.rename(path)
    return path


def news(all_groups: bool = False) -> tuple[Any, Any]:
    import pandas
    from sklearn.feature_extraction.text import TfidfVectorizer

    posts = pandas.read_json(FOLDER / "20news-bydate.jsonl.gz", lines=True)

    def vectorise(path: Path) -> None:
        matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(posts.text)
        scipy.sparse.save_npz(path, matrix, compressed=False)

    labels = posts.label if all_groups else posts.label.str.startswith("comp.")
    matrix = scipy.sparse.load_npz(cached("news.npz", vectorise))
    return matrix, np.unique(labels, return_inverse=True)[1]


def flights() -> tuple[Any, Any]:
    import pandas

    frame = pandas.read_csv(FOLDER / "flights.csv.gz").dropna(subset="arr_delay")
    numbers = frame[["distance", "sched_dep_time"]]
    categories = frame[["month", "hour", "carrier", "origin", "dest", "tailnum"]]
    standardised = (numbers - numbers.mean()) / numbers.std(ddof=0)
    return standardised.join(categories), (frame.arr_delay > 15).to_numpy(int)


def mnist_csv() -> Path:
    """42,000 images in Kaggle's layout."""

    def write(path: Path) -> None:
        images, labels = mnist()
        header = ",".join(["label", *(f"pixel{at}" for at in range(784))])
        np.savetxt(
            path, np.column_stack([labels, images])[:42_000], "%d", ",", header=header, comments=""
        )

    return cached("mnist.csv", write)


GROUP_ROWS = 500_000


def parquet(rows: int, columns: int) -> Path:
    """float32 columns with correlation 0.9 ** distance, and their labels, y."""

    def write(path: Path) -> None:
        import pyarrow
        from pyarrow.parquet import ParquetWriter

        generator, names = np.random.default_rng(0), [*(f"c{at}" for at in range(columns)), "y"]
        coef = generator.standard_normal(columns).astype(np.float32) / columns**0.5
        types = [pyarrow.float32()] * columns + [pyarrow.int8()]
        with ParquetWriter(
            path, pyarrow.schema(zip(names, types, strict=True)), use_dictionary=False
        ) as writer:
            for _ in range(rows // GROUP_ROWS):
                values = generator.standard_normal((columns, GROUP_ROWS), np.float32)
                for column in range(1, columns):
                    values[column] = 0.19**0.5 * values[column] + 0.9 * values[column - 1]
                labels = (coef @ values + generator.logistic(size=GROUP_ROWS) > 0).astype(np.int8)
                writer.write_table(pyarrow.table([*values, labels], names))

    return cached(f"{rows}-by-{columns}.parquet", write)


def embeddings(
    rows: int, classes: int = 100, columns: int = 768, apart: float = 0.15
) -> tuple[Any, Any]:
    """Unit-length float32 rows around their class's centre, with a decaying spectrum."""
    generator = np.random.default_rng(0)
    labels = generator.integers(0, classes, rows)
    centres = generator.standard_normal((classes, columns), np.float32)
    values = apart * centres[labels] + generator.standard_normal((rows, columns), np.float32)
    values *= np.arange(1, columns + 1, dtype=np.float32) ** -0.5
    rotation = np.linalg.qr(generator.standard_normal((columns, columns)))[0].astype(np.float32)
    values = values @ rotation + generator.normal(0, 0.05, columns).astype(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True), labels


def sentences(rows: int = 10_000, tokens: int = 32) -> tuple[Any, Any]:
    """Real embeddings: the openings of newsgroup posts, by the sentence model all-MiniLM-L6-v2."""
    import pandas

    posts = pandas.read_json(FOLDER / "20news-bydate.jsonl.gz", lines=True).sample(
        rows, random_state=0
    )

    def embed(path: Path) -> None:
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
        from tokenizers import Padding, Tokenizer, Truncation

        name = "Xenova/all-MiniLM-L6-v2"
        model = InferenceSession(hf_hub_download(name, "onnx/model.onnx"))
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()
        lengths = {"truncation": Truncation(tokens), "padding": Padding(length=tokens)}
        found = []
        for texts in np.array_split(
            posts.text.str.partition("Subject:")[2].str[:400].to_numpy(), 200
        ):
            encoded = tokenizer.encode_batch(list(texts), **lengths)
            ids, mask = (
                np.array([getattr(one, part) for one in encoded])
                for part in ("ids", "attention_mask")
            )
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            found.append((model.run(None, given)[0] * mask[..., None]).sum(axis=1))
        values = np.concatenate(found).astype(np.float32)
        np.save(path, values / np.linalg.norm(values, axis=1, keepdims=True))

    return np.load(cached(f"sentences-{rows}.npy", embed)), np.unique(
        posts.label, return_inverse=True
    )[1]
