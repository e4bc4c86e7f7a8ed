"""From a module's settings to its layer in one block."""

from torch import nn

from ablation.errors import InputError
from ablation.models import specs
from ablation.models.activation import ContextGating, GatedLinearUnit
from ablation.models.attention.c2d import C2dAttention
from ablation.models.attention.eca import EfficientChannelAttention
from ablation.models.attention.patch import PatchAttention
from ablation.models.attention.squeeze_excite import SqueezeExcite
from ablation.models.convolution import Convolution
from ablation.models.fdy import FrequencyDynamicConvolution
from ablation.models.norms.batch import BatchNorm
from ablation.models.norms.grouped import GroupNorm
from ablation.models.norms.subspectral import SubSpectralNorm
from ablation.models.settings import ModelSettings
from ablation.models.shape import MapShape
from ablation.models.user import UserModule


def in_block(spec: specs.Spec, settings: ModelSettings, block: int) -> bool:
    return isinstance(spec, specs.Placed) and block in spec.chosen_blocks(len(settings.channels))


def convolution(settings: ModelSettings, block: int, shape: MapShape, output: MapShape) -> nn.Module:
    spec, padding = settings.convolution, settings.paddings[block - 1]
    match spec if in_block(spec, settings, block) else None:
        case specs.FdySpec(kernels=kernels, temperature=temperature):
            return FrequencyDynamicConvolution(shape, output, padding, kernels, temperature)
        case specs.UserSpec(kind=path, arguments=arguments):
            ours = {"out_channels": output.channels, "padding": (padding, 1)}
            if taken := sorted(ours.keys() & arguments.keys()):
                raise InputError(
                    f'"{path}" gets "{taken[0]}" from model.channels and model.padding. Remove it from its own keys.'
                )
            return UserModule(path, block, shape, output, ours | arguments)
    return Convolution(shape, output, padding)


def norm(settings: ModelSettings, block: int, shape: MapShape) -> nn.Module:
    match settings.norm if in_block(settings.norm, settings, block) else None:
        case specs.GroupNormSpec(groups=groups):
            return GroupNorm(shape, groups)
        case specs.InstanceNormSpec():
            return GroupNorm(shape, shape.channels)
        case specs.SubSpectralSpec(groups=groups):
            return SubSpectralNorm(shape, groups)
        case specs.UserSpec(kind=path, arguments=arguments):
            return UserModule(path, block, shape, shape, arguments)
    return BatchNorm(shape.channels)


def activation(settings: ModelSettings, shape: MapShape) -> nn.Module:
    if settings.activation == "relu":
        return nn.ReLU()
    return GatedLinearUnit(shape) if settings.activation == "glu" else ContextGating(shape)


def attention(spec: specs.AttentionSpec, settings: ModelSettings, block: int, shape: MapShape) -> nn.Module:
    match spec:
        case specs.SqueezeExciteSpec():
            return SqueezeExcite(shape, spec.kind, spec.reduction)
        case specs.C2dSpec():
            return C2dAttention(shape, spec.hidden)
        case specs.PatchSpec():
            return PatchAttention(shape, spec.patch_in(block, len(settings.channels)), spec.compression == "learned")
        case specs.EcaSpec():
            return EfficientChannelAttention(shape, spec.kernel)
        case specs.UserAttentionSpec():
            return UserModule(spec.kind, block, shape, shape, spec.arguments)
