"""Input pipelines. A row is a dict of NumPy arrays, by column."""

from jaxms.dataset import config, text, transforms, vision
from jaxms.dataset._annotated import CocoDataset, ManifestDataset, VOCDataset
from jaxms.dataset._batching import BatchInfo
from jaxms.dataset._dataset import (
    BatchDataset,
    ConcatDataset,
    Dataset,
    DatasetCache,
    RepeatDataset,
    zip,
)
from jaxms.dataset._files import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    ImageFolderDataset,
    KMnistDataset,
    MnistDataset,
)
from jaxms.dataset._records import MindDataset, TFRecordDataset
from jaxms.dataset._samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)
from jaxms.dataset._schema import Schema
from jaxms.dataset._sources import (
    GeneratorDataset,
    MappableDataset,
    NumpySlicesDataset,
    PaddedDataset,
)
from jaxms.dataset._text_files import CLUEDataset, CSVDataset, TextFileDataset
from jaxms.dataset.config import INT32_MAX, ErrorSamplesMode, get_seed, set_seed
