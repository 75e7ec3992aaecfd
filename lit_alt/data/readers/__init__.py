"""The file formats in which the benchmarks are published."""

from lit_alt.data.readers.cifar import CifarFiles
from lit_alt.data.readers.file_format import Format
from lit_alt.data.readers.parquet import ParquetShards
from lit_alt.data.readers.svhn import SvhnFiles

__all__ = ["CifarFiles", "Format", "ParquetShards", "SvhnFiles"]
