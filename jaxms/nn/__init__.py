"""Layers, losses, optimizers and the Cells that combine them into a training step."""

from jaxms.core.cell import Cell
from jaxms.nn._layers.activations import (
    ELU,
    GELU,
    FastGelu,
    HSigmoid,
    HSwish,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    Mish,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Tanh,
    get_activation,
)
from jaxms.nn._layers.adaptive_pooling import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AdaptiveAvgPool3d,
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    AdaptiveMaxPool3d,
    FractionalMaxPool2d,
    FractionalMaxPool3d,
    MaxUnpool1d,
    MaxUnpool2d,
    MaxUnpool3d,
)
from jaxms.nn._layers.attention import MultiheadAttention
from jaxms.nn._layers.basic import BiDense, ClipByNorm, Dense, Flatten, Identity, Linear, MatMul
from jaxms.nn._layers.combined import Conv2dBnAct, DenseBnAct
from jaxms.nn._layers.containers import CellDict, CellList, SequentialCell
from jaxms.nn._layers.convolution import Conv1d, Conv2d, Conv3d
from jaxms.nn._layers.dropout import Dropout, Dropout1d, Dropout2d, Dropout3d
from jaxms.nn._layers.embedding import Embedding, EmbeddingLookup, MultiFieldEmbeddingLookup, OneHot
from jaxms.nn._layers.image_quality import MSSSIM, PSNR, SSIM
from jaxms.nn._layers.images import (
    CentralCrop,
    Pad,
    PixelShuffle,
    ResizeBilinear,
    Unfold,
    Upsample,
)
from jaxms.nn._layers.mathematics import (
    DiGamma,
    IGamma,
    LBeta,
    LGamma,
    MatDet,
    MatInverse,
    ReduceLogSumExp,
    SparseTensorDenseMatmul,
    SparseToDense,
)
from jaxms.nn._layers.normalization import (
    LRN,
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    GroupNorm,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
    LayerNorm,
    SyncBatchNorm,
)
from jaxms.nn._layers.padding import (
    ConstantPad1d,
    ConstantPad2d,
    ConstantPad3d,
    ReflectionPad1d,
    ReflectionPad2d,
    ReflectionPad3d,
    ReplicationPad1d,
    ReplicationPad2d,
    ReplicationPad3d,
    ZeroPad2d,
)
from jaxms.nn._layers.pooling import (
    AvgPool1d,
    AvgPool2d,
    AvgPool3d,
    LPPool1d,
    LPPool2d,
    MaxPool1d,
    MaxPool2d,
    MaxPool3d,
)
from jaxms.nn._layers.rectifiers import (
    CELU,
    GLU,
    Hardtanh,
    HShrink,
    RReLU,
    SeLU,
    Softmax2d,
    Softmin,
    SoftShrink,
    Softsign,
    Tanhshrink,
    Threshold,
)
from jaxms.nn._layers.recurrent import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from jaxms.nn._layers.reshaping import ChannelShuffle, PixelUnshuffle, Unflatten
from jaxms.nn._layers.thor_layers import Conv2dThor, DenseThor, EmbeddingThor
from jaxms.nn._layers.transformer import (
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from jaxms.nn._layers.transposed_convolution import (
    Conv1dTranspose,
    Conv2dTranspose,
    Conv3dTranspose,
)
from jaxms.nn._losses.class_losses import (
    CTCLoss,
    DiceLoss,
    FocalLoss,
    MultiClassDiceLoss,
    SampledSoftmaxLoss,
)
from jaxms.nn._losses.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    KLDivLoss,
    L1Loss,
    LossBase,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
    SoftMarginLoss,
    SoftmaxCrossEntropyWithLogits,
)
from jaxms.nn._losses.margin_losses import (
    CosineEmbeddingLoss,
    HingeEmbeddingLoss,
    MarginRankingLoss,
    MultilabelMarginLoss,
    MultiLabelSoftMarginLoss,
    MultiMarginLoss,
    TripletMarginLoss,
    TripletMarginWithDistanceLoss,
)
from jaxms.nn._losses.regression_losses import (
    GaussianNLLLoss,
    HuberLoss,
    MAELoss,
    PoissonNLLLoss,
    RMSELoss,
)
from jaxms.nn._optimizers.adam import Adam, AdaMax, AdamOffload, AdamWeightDecay, Lamb, LazyAdam
from jaxms.nn._optimizers.adaptive import (
    FTRL,
    Adadelta,
    AdaFactor,
    Adagrad,
    ProximalAdagrad,
    RMSProp,
    Rprop,
)
from jaxms.nn._optimizers.base import Optimizer, opt_init_args_register
from jaxms.nn._optimizers.lars import LARS
from jaxms.nn._optimizers.momentum import Momentum
from jaxms.nn._optimizers.schedule_lists import (
    cosine_decay_lr,
    exponential_decay_lr,
    inverse_decay_lr,
    natural_exp_decay_lr,
    piecewise_constant_lr,
    polynomial_decay_lr,
    warmup_lr,
)
from jaxms.nn._optimizers.schedules import (
    CosineDecayLR,
    ExponentialDecayLR,
    InverseDecayLR,
    LearningRateSchedule,
    NaturalExpDecayLR,
    PolynomialDecayLR,
    WarmUpLR,
)
from jaxms.nn._optimizers.sgd import ASGD, SGD
from jaxms.nn._optimizers.thor import thor
from jaxms.nn._optimizers.thor_legacy import THOR_GPU
from jaxms.nn._training.distributed import (
    DistributedGradReducer,
    DistributedGradReducerThor,
    _VirtualDatasetCell,
)
from jaxms.nn._training.gradients import (
    ForwardValueAndGrad,
    GradAccumulationCell,
    MicroBatchInterleaved,
    ParameterUpdate,
    PipelineCell,
    TimeDistributed,
    WithGradCell,
)
from jaxms.nn._training.loss_scale import (
    DynamicLossScaleUpdateCell,
    FixedLossScaleUpdateCell,
    TrainOneStepWithLossScaleCell,
)
from jaxms.nn._training.wrappers import TrainOneStepCell, WithEvalCell, WithLossCell
