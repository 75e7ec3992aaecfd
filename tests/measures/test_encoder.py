"""An encoder's features are those that its own library gives."""

import pytest
import torch

from lit_alt.errors import InputError
from lit_alt.measures.encoder import Encoder

IMAGES = torch.randint(256, (2, 3, 32, 32), generator=torch.Generator().manual_seed(0)).byte()
TOWER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = TOWER | {"image_size": 32, "patch_size": 8}


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("lit_alt.measures.encoder.cpu_has_bfloat16", lambda: False)


def features(name, size=32):
    return Encoder(name, size, torch.device("cpu")).features(IMAGES)


def assert_features(name, expected):
    with torch.no_grad():
        torch.testing.assert_close(
            features(name), expected(IMAGES / 127.5 - 1), atol=1e-4, rtol=1e-4
        )


def test_timm_loads_its_own_folder_and_pools_in_its_own_way():
    timm = pytest.importorskip("timm")
    arguments = {"img_size": 32, "global_pool": "avg"}
    network = timm.create_model("test_vit", **arguments).eval()
    timm.models._hub.save_for_hf(network, "vit", model_args=arguments, safe_serialization=True)
    network.reset_classifier(0)
    assert_features("vit", network)
    assert_features("local-dir:vit", network)
    assert features("vit", size=48).shape == (2, 64)


def save(network):
    import transformers

    network.eval().save_pretrained("model")
    transformers.ViTImageProcessor().save_pretrained("model")  # Its mean and deviation are 0.5.
    return network


def test_swin_has_no_class_token():
    transformers = pytest.importorskip("transformers")
    config = transformers.SwinConfig(
        image_size=32, embed_dim=8, depths=[1], num_heads=[2], window_size=4
    )
    swin = save(transformers.SwinModel(config))
    assert_features("model", lambda images: swin(images).last_hidden_state.mean(dim=1))


def test_an_untrained_pooler_is_not_used():
    transformers = pytest.importorskip("transformers")
    classifier = save(transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)))
    assert_features("model", lambda images: classifier.vit(images).last_hidden_state[:, 0])
    with pytest.raises(InputError, match="another encoder_size"):
        features("model", size=48)


def test_clip_gives_its_image_embedding():
    transformers = pytest.importorskip("transformers")
    config = transformers.CLIPConfig(text_config=TOWER, vision_config=VISION, projection_dim=4)
    clip = save(transformers.CLIPModel(config))
    assert_features("model", lambda x: clip.visual_projection(clip.vision_model(x).pooler_output))
