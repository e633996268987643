"""Reference networks."""

from jaxms.models._attention_resnet import AttentionResNet
from jaxms.models._bgcf import BGCF
from jaxms.models._gpt2 import GPT2, GPT2Block, KeyValueCache
from jaxms.models._margin import MarginSoftmax
from jaxms.models._pretrained import load_published
from jaxms.models._resnet import ResNet, resnet18, resnet20, resnet50
from jaxms.models._small import LeNet5, SmallConvNet
from jaxms.models._text import TextRCNN
from jaxms.models._translation import GRUTranslator
from jaxms.models._wavenet import WaveNet
