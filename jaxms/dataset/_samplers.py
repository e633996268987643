"""Samplers: which rows of a source are read, and in what order."""

import copy
import dataclasses
import enum
import inspect
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from jaxms.dataset._random import Epoch
from jaxms.dataset._rows import Indices
from jaxms.validation import ArgumentValidator

T = TypeVar("T")


class Shuffle(enum.StrEnum):
    """Shuffle modes. FILES and INFILE are for record files. ADAPTIVE and PARTIAL are GLOBAL."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def resolve_shuffle(owner: object, shuffle: bool | Shuffle | None) -> Shuffle:
    if isinstance(shuffle, Shuffle):
        return shuffle
    is_shuffled = shuffle is None or ArgumentValidator(owner).check_bool("shuffle", shuffle)
    return Shuffle.GLOBAL if is_shuffled else Shuffle.FALSE


@dataclasses.dataclass(frozen=True)
class Population:
    """The rows that a sampler selects from.

    Attributes:
        read_labels: Returns the value of a column for each row, if the source has labels.
        file_row_counts: The size of each file, if the source is MindRecord. Any other rows are
            padded samples.
    """

    row_count: int
    read_labels: Callable[[str], Sequence[Any]] | None = None
    file_row_counts: Sequence[int] = ()

    def select(self, indices: Indices) -> "Population":
        read = self.read_labels
        return Population(
            len(indices), read and (lambda name: np.take(read(name), indices).tolist())
        )

    def order_rows(self, shuffle: Shuffle, rng: np.random.Generator) -> np.ndarray:
        """Return all indices in the order of `shuffle`. Padded samples stay last."""
        order = np.arange(self.row_count)
        *files, padding = np.split(order, np.cumsum(self.file_row_counts or [self.row_count]))
        if shuffle in (Shuffle.FILES, Shuffle.INFILE) and not self.file_row_counts:
            raise RuntimeError(f"{shuffle!r} requires a MindDataset.")
        if shuffle == Shuffle.FILES:
            return np.concatenate([*(files[i] for i in rng.permutation(len(files))), padding])
        if shuffle != Shuffle.FALSE:
            for part in (
                files if shuffle == Shuffle.INFILE else [order[: len(order) - len(padding)]]
            ):
                rng.shuffle(part)
        return order


class BuiltinSampler:
    """The base class of all samplers. One that has a child selects among the child's rows."""

    num_samples: int | None = None
    child_sampler: "BuiltinSampler | None" = None

    def __init__(self, num_samples: int | None = None) -> None:
        if num_samples is not None:
            self.num_samples = ArgumentValidator(self).check_int("num_samples", num_samples, 0)

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        raise NotImplementedError

    def _sample_indices(self, population: Population, epoch: Epoch) -> Indices:
        if self.child_sampler is None:
            return self._select_indices(population, epoch)[: self.num_samples or None]
        child_indices = np.asarray(self.child_sampler._sample_indices(population, epoch), int)
        indices = self._select_indices(population.select(child_indices), epoch.enter_repetition(1))
        return child_indices[np.asarray(indices[: self.num_samples or None], int)]

    def add_child(self, sampler: "BuiltinSampler | None") -> None:
        if self.child_sampler is not None:
            raise RuntimeError(f"'{type(self).__name__}' already has a child sampler.")
        self.child_sampler = sampler

    def get_child(self) -> "BuiltinSampler | None":
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        counts = (self.num_samples, self.child_sampler and self.child_sampler.get_num_samples())
        return min((count for count in counts if isinstance(count, int)), default=None)

    def is_shuffled(self) -> bool:
        return self.child_sampler is not None and self.child_sampler.is_shuffled()

    def is_sharded(self) -> bool:
        return self.child_sampler is not None and self.child_sampler.is_sharded()


SamplerLike: TypeAlias = BuiltinSampler | Iterable[int]


class Sampler(BuiltinSampler):
    """A subclass defines `__iter__`, which yields indices below `dataset_size`."""

    dataset_size = 0
    _pass_count = 0

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define '__iter__'.")

    def reset(self) -> None:
        """Called after each pass."""

    def get_indices(self) -> list[Any]:
        """Return the indices of one pass."""
        limit = self.num_samples or (len(self) if isinstance(self, Sized) else None)
        indices = list(itertools.islice(self, limit))
        self.reset()
        self._pass_count += 1
        return indices

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        self.dataset_size = population.row_count
        if epoch.is_inspection:  # a pass may advance the sampler's own epoch counter
            return _copy_iteration_state(self).get_indices()
        while self._pass_count < epoch.indices[0] and epoch.fixed_order_seed is None:
            self.get_indices()  # an epoch before the one at which training resumes
        return self.get_indices()


def _copy_iteration_state(value: T) -> T:
    """Copy an object, its attributes and its random generators, but not the data that they hold."""
    result = copy.copy(value)
    for name, attribute in getattr(result, "__dict__", {}).items():
        if isinstance(attribute, np.random.Generator):
            vars(result)[name] = copy.deepcopy(attribute)
        elif name == "_indices":
            vars(result)[name] = _copy_iteration_state(attribute)
        elif isinstance(
            attribute, list | dict | np.ndarray | np.random.RandomState | random.Random
        ):
            vars(result)[name] = copy.copy(attribute)
    return result


class IterableSampler(Sampler):
    """The indices, or the lists of indices, of an iterable."""

    def __init__(self, indices: Iterable[Any], num_samples: int | None = None) -> None:
        super().__init__(num_samples or (len(indices) if isinstance(indices, Sized) else None))
        self._indices = list(indices) if is_one_shot_iterator(indices) else indices

    def __iter__(self) -> Iterator[Any]:
        return iter(self._indices)


def is_one_shot_iterator(value: object) -> bool:
    """Return whether `value` is a generator or a built-in iterator, which cannot restart."""
    return isinstance(value, Iterator) and not inspect.isfunction(type(value).__iter__)


class SequentialSampler(BuiltinSampler):
    """The rows in order, from `start_index`."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = ArgumentValidator(self).check_int("start_index", start_index or 0, 0)

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        return range(self.start_index, population.row_count)


class RandomSampler(BuiltinSampler):
    """The rows in a new random order in each epoch."""

    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        validator = ArgumentValidator(self)
        if not isinstance(shuffle, Shuffle) or shuffle == Shuffle.FALSE:
            raise validator.make_error(TypeError, "shuffle", "a Shuffle other than FALSE", shuffle)
        self.replacement, self.shuffle = validator.check_bool("replacement", replacement), shuffle

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        rng, row_count = epoch.make_order_rng(), population.row_count
        if self.replacement:
            return rng.integers(max(row_count, 1), size=row_count)
        return population.order_rows(self.shuffle, rng)

    def is_shuffled(self) -> bool:
        return True


class DistributedSampler(BuiltinSampler):
    """Every `num_shards`-th row of one order that all ranks share.

    By default the order is padded with its first rows, so that all ranks take the same number of
    steps. With `offset`, it is not padded, and its first row goes to the shard of that index.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards, self.shard_id = resolve_shards(self, num_shards, shard_id)
        self.shuffle = resolve_shuffle(self, shuffle)
        self.set_offset(offset)

    def set_offset(self, offset: int) -> Self:
        interval = f"[-1, {self.num_shards}]"
        self.offset = int(ArgumentValidator(self).check_number("offset", offset, interval))
        return self

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        order = population.order_rows(self.shuffle, epoch.make_order_rng(is_shared_by_ranks=True))
        if self.offset >= 0:
            return order[(self.shard_id - self.offset) % self.num_shards :: self.num_shards]
        order = np.resize(order, -(-len(order) // self.num_shards) * self.num_shards)
        return order[self.shard_id :: self.num_shards]

    def is_shuffled(self) -> bool:
        return self.shuffle != Shuffle.FALSE or super().is_shuffled()

    def is_sharded(self) -> bool:
        return self.num_shards > 1 or super().is_sharded()


class SubsetSampler(BuiltinSampler):
    """The rows at `indices`, in that order."""

    def __init__(self, indices: Iterable[int] | int, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        values = (
            [indices]
            if isinstance(indices, int)
            else itertools.islice(indices, num_samples or None)
        )
        self.indices = [ArgumentValidator(self).check_int("indices", index) for index in values]

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        for index in self.indices:
            if not 0 <= index < population.row_count:
                expected = f"in [0, {population.row_count})"
                raise ArgumentValidator(self).make_error(RuntimeError, "indices", expected, index)
        return self.indices


class SubsetRandomSampler(SubsetSampler):
    """The rows at `indices`, in a new random order in each epoch."""

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        return epoch.make_order_rng().permutation(super()._select_indices(population, epoch))

    def is_shuffled(self) -> bool:
        return True


class WeightedRandomSampler(BuiltinSampler):
    """Rows drawn with probabilities proportional to `weights`, up to the source's size."""

    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        validator, self.weights = ArgumentValidator(self), np.array(weights, float, ndmin=1)
        if not (
            np.isfinite(self.weights).all() and (self.weights >= 0).all() and self.weights.any()
        ):
            raise validator.make_error(ValueError, "weights", "non-negative and not all 0", weights)
        self.replacement = validator.check_bool("replacement", replacement)

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        weights, count = self.weights, population.row_count
        if len(weights) > count:
            raise RuntimeError(
                f"For 'WeightedRandomSampler', there are {len(weights)} 'weights' for {count} rows."
            )
        count = count if self.replacement else int(np.count_nonzero(weights))
        return epoch.make_order_rng().choice(
            len(weights), count, self.replacement, weights / weights.sum()
        )

    def is_shuffled(self) -> bool:
        return True


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class in turn. A class with fewer rows repeats them."""

    def __init__(
        self,
        num_val: int,
        num_class: None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        validator = ArgumentValidator(self)
        validator.check_supported("num_class", num_class, None)
        self.num_val = validator.check_int("num_val", num_val, 1)
        self.shuffle, self.class_column = validator.check_bool("shuffle", shuffle), class_column

    def _select_indices(self, population: Population, epoch: Epoch) -> Indices:
        if population.read_labels is None:
            raise RuntimeError("'PKSampler' requires a source that has class labels.")
        labels, rng = np.asarray(population.read_labels(self.class_column)), epoch.make_order_rng()
        order = np.argsort(labels, kind="stable")
        classes = np.split(order, np.unique(labels[order], return_index=True)[1][1:])
        if self.shuffle:
            classes = [rng.permutation(classes[index]) for index in rng.permutation(len(classes))]
        return np.concatenate([np.resize(indices, self.num_val) for indices in classes])

    def is_shuffled(self) -> bool:
        return self.shuffle or super().is_shuffled()


def resolve_shards(owner: object, num_shards: int | None, shard_id: int | None) -> tuple[int, int]:
    """Return the number of shards and the index of this one."""
    if (num_shards is None) != (shard_id is None):
        raise RuntimeError("'num_shards' and 'shard_id' must be given together.")
    validator = ArgumentValidator(owner)
    count = validator.check_int("num_shards", 1 if num_shards is None else num_shards, 1)
    return count, int(validator.check_number("shard_id", shard_id or 0, f"[0, {count})"))


def resolve_sampler(
    sampler: SamplerLike | None,
    num_samples: int | None,
    shuffle: bool | Shuffle | None,
    num_shards: int | None,
    shard_id: int | None,
) -> BuiltinSampler:
    """Return the sampler that the arguments of a source specify. By default it shuffles."""
    shards = resolve_shards("Dataset", num_shards, shard_id)
    if sampler is not None:
        if shuffle is not None or num_shards is not None:
            raise RuntimeError("'sampler' cannot be given with 'shuffle' or 'num_shards'.")
        if not isinstance(sampler, BuiltinSampler):
            return IterableSampler(sampler, num_samples)
        if num_samples is not None:
            raise ValueError(
                "'num_samples' cannot be given with a Sampler; pass it to the Sampler."
            )
        return sampler
    mode = resolve_shuffle("Dataset", shuffle)
    if num_shards is not None:
        return DistributedSampler(*shards, mode, num_samples)
    if mode == Shuffle.FALSE:
        return SequentialSampler(0, num_samples)
    return RandomSampler(False, num_samples, mode)
