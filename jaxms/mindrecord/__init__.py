"""Writing and reading MindRecord files. `dataset.MindDataset` reads them in a pipeline."""

from jaxms.mindrecord._converters import CsvToMR, ImageNetToMR, MnistToMR
from jaxms.mindrecord._errors import (
    MindRecordException,
    MRMDefineIndexError,
    MRMInvalidSchemaError,
    ParamTypeError,
    ParamValueError,
)
from jaxms.mindrecord._files import FAILED, SUCCESS, FileReader, FileWriter
