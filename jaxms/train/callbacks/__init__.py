"""The callbacks that `Model` invokes during training and evaluation."""

from jaxms.train.callbacks._base import Callback, LambdaCallback, RunContext, _InternalCallbackParam
from jaxms.train.callbacks._checkpoint import CheckpointConfig, ModelCheckpoint
from jaxms.train.callbacks._control import (
    EarlyStopping,
    LearningRateScheduler,
    ReduceLROnPlateau,
)
from jaxms.train.callbacks._flops import FlopsUtilizationCollector
from jaxms.train.callbacks._monitors import History, LossMonitor, ProgressBar, TimeMonitor
from jaxms.train.callbacks._recovery import BackupAndRestore, OnRequestExit
from jaxms.train.callbacks._summary import SummaryCollector, SummaryRecord
