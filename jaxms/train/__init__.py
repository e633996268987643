"""Training loops, callbacks, metrics, checkpoints and mixed precision."""

from jaxms.train import amp
from jaxms.train._batches import DatasetHelper, connect_network_with_dataset, data_sink
from jaxms.train._export import export
from jaxms.train._loss_scale import DynamicLossScaleManager, FixedLossScaleManager, LossScaleManager
from jaxms.train._metrics import (
    F1,
    MAE,
    MSE,
    ROC,
    Accuracy,
    BleuScore,
    ConfusionMatrix,
    ConfusionMatrixMetric,
    CosineSimilarity,
    Dice,
    Fbeta,
    HausdorffDistance,
    Loss,
    MeanSurfaceDistance,
    Metric,
    OcclusionSensitivity,
    Perplexity,
    Precision,
    Recall,
    RootMeanSquareDistance,
    Top1CategoricalAccuracy,
    Top5CategoricalAccuracy,
    TopKCategoricalAccuracy,
    auc,
    get_metric_fn,
    get_metrics,
    names,
    rearrange_inputs,
)
from jaxms.train._model import Model
from jaxms.train._profiler import Profiler
from jaxms.train._thor import ConvertModelUtils, ConvertNetUtils
from jaxms.train.amp import build_train_network
from jaxms.train.callbacks import (
    BackupAndRestore,
    Callback,
    CheckpointConfig,
    EarlyStopping,
    FlopsUtilizationCollector,
    History,
    LambdaCallback,
    LearningRateScheduler,
    LossMonitor,
    ModelCheckpoint,
    OnRequestExit,
    ProgressBar,
    ReduceLROnPlateau,
    RunContext,
    SummaryCollector,
    SummaryRecord,
    TimeMonitor,
    _InternalCallbackParam,
)
from jaxms.train.checkpoints import (
    CheckpointError,
    async_ckpt_thread_status,
    ckpt_to_safetensors,
    load_checkpoint,
    load_checkpoint_async,
    load_param_into_net,
    safetensors_to_ckpt,
    save_checkpoint,
)
