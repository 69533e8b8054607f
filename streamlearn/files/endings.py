"""The file endings that promise a format."""

from collections.abc import Sequence
from pathlib import Path

from streamlearn.errors import SettingsError

TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".pq")
MODEL_ENDINGS = (".model", ".safetensors")
_COMPRESSED = ".gz .bz2 .xz .zst .zstd .lz4 .lzma .br .snappy .zip .7z .rar .tar .tgz"
_TABLES = ".tab .psv .xls .xlsx .xlsm .xlsb .ods .arrow .feather .ipc .orc .avro .db .sqlite .sqlite3 .duckdb .dta .sav"
_DATA = ".json .jsonl .ndjson .xml .yaml .yml .toml .arff .libsvm .svmlight .npy .npz .mat .h5 .hdf5 .rds .rdata"
_MODELS = ".onnx .pmml .pkl .pickle .joblib .pt .pth .pb .keras .tflite .mlmodel .gguf .safetensors"
_DOCUMENTS = ".html .htm .pdf .md .tex .rtf .doc .docx .pptx .ipynb .png .svg .jpg .jpeg .gif .webp"
_PROMISING = {*TABLE_ENDINGS, *" ".join([_COMPRESSED, _TABLES, _DATA, _MODELS, _DOCUMENTS]).split()}


def check_ending(option: str, path: str | None, written: Sequence[str]) -> None:
    """Refuse an output whose ending names a format other than those that the option writes. Any other name will do.

    >>> check_ending("-p", "out.csv.gz", [".csv"])
    Traceback (most recent call last):
    streamlearn.errors.SettingsError: -p doesn't compress; name the file without .gz, or end it in .csv
    """
    ending = Path(path or "").suffix.lower()
    if ending not in _PROMISING or ending in written:
        return
    problem = "doesn't compress" if ending in _COMPRESSED.split() else f"doesn't write {ending} files"
    raise SettingsError(f"{option} {problem}; name the file without {ending}, or end it in {' or '.join(written)}")
