"""Small pipelines of diffusers, with seeded weights."""

import string

import diffusers
import tokenizers
import torch
import transformers

WIDTH = 32
WORDS = ["<start>", "<end>", *string.ascii_lowercase]


def tokenizer(length):
    """A token for each letter."""
    letters = tokenizers.Tokenizer(
        tokenizers.models.BPE({word: i for i, word in enumerate(WORDS)}, [])
    )
    letters.post_processor = tokenizers.processors.TemplateProcessing(
        single="<start> $A <end>", special_tokens=[("<start>", 0), ("<end>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<end>", model_max_length=length
    )


def clip(kind=transformers.CLIPTextModel, **sizes):
    small = {
        "vocab_size": len(WORDS),
        "hidden_size": WIDTH,
        "intermediate_size": 64,
        "projection_dim": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    special = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    return kind(transformers.CLIPTextConfig(**small | special | sizes))


def vae(**settings):
    return diffusers.AutoencoderKL(
        block_out_channels=(32, 32),
        down_block_types=["DownEncoderBlock2D"] * 2,
        up_block_types=["UpDecoderBlock2D"] * 2,
        sample_size=32,
        **settings,
    )


def unet(**settings):
    return diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(32, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=4,
        **settings,
    )


NOISE = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "steps_offset": 1,
}


def stable_diffusion():
    return diffusers.StableDiffusionPipeline(
        vae(),
        clip(),
        tokenizer(77),
        unet(cross_attention_dim=WIDTH),
        diffusers.PNDMScheduler(skip_prk_steps=True, **NOISE),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def xl():
    denoiser = unet(
        cross_attention_dim=2 * WIDTH,
        use_linear_projection=True,
        transformer_layers_per_block=(1, 2),
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=6 * 8 + WIDTH,
    )
    encoders = clip(), clip(transformers.CLIPTextModelWithProjection, hidden_act="gelu")
    scheduler = diffusers.EulerDiscreteScheduler(timestep_spacing="leading", **NOISE)
    return diffusers.StableDiffusionXLPipeline(
        vae(), *encoders, tokenizer(77), tokenizer(77), denoiser, scheduler
    )


def flux():
    t5 = transformers.T5Config(
        vocab_size=len(WORDS),
        d_model=WIDTH,
        d_kv=8,
        d_ff=64,
        num_layers=2,
        num_heads=4,
        feed_forward_proj="gated-gelu",
    )
    denoiser = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        guidance_embeds=True,
        axes_dims_rope=(8, 12, 12),
    )
    return diffusers.FluxPipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae(shift_factor=0.1, scaling_factor=0.4, use_quant_conv=False, use_post_quant_conv=False),
        clip(),
        tokenizer(77),
        transformers.T5EncoderModel(t5),
        tokenizer(512),
        denoiser,
    )


def save(make, folder):
    torch.manual_seed(0)
    make().save_pretrained(folder)
    return folder
