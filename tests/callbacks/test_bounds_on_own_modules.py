import json
import logging
from pathlib import Path

import pytest
import torch
from lightning.pytorch import seed_everything
from lightning.pytorch.callbacks import WeightAveraging
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, RandomSampler, SubsetRandomSampler
from torchvision.models import resnet18

from lit_alt.callbacks import GeneralizationBounds, bounds
from lit_alt.models import WideResNet
from tests.callbacks import own_modules
from tests.callbacks.own_modules import (
    Augmented,
    NoForward,
    OwnModule,
    blobs,
    own_trainer,
    small_network,
    validated_terms,
)
from tests.forked import run_python

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def notes(monkeypatch):
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    monkeypatch.setattr(bounds.log, "handlers", [handler])
    return lines


def measure(module, train=None, heldout=None, callback=None, **options):
    callback = callback or GeneralizationBounds()
    train = DataLoader(blobs(120, 0), 16, shuffle=True) if train is None else train
    own_trainer(callback, **options).fit(module, train, heldout or DataLoader(blobs(50, 1), 16))
    return callback.terms


def ramp_loss(network, images, labels):
    logits = network.eval()(images).double()
    others = logits.masked_fill(torch.eye(3, dtype=torch.bool)[labels], -torch.inf).amax(dim=1)
    return (1 - (logits[range(len(labels)), labels] - others)).clamp(0, 1).mean().item()


def assert_measures(terms, network, train=None):
    expected = [ramp_loss(network, *data) for data in (train or blobs(120, 0)[:], blobs(50, 1)[:])]
    assert [terms["bound/ramp/train"], terms["bound/ramp/heldout"]] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("module_class", [OwnModule, NoForward])
def test_a_torchvision_resnet(module_class, notes):
    module = module_class(resnet18(num_classes=3))
    terms = measure(module, max_epochs=1, limit_train_batches=2)
    assert_measures(terms, module.network)
    assert {"head/variation", "variation/shift/total", "eq4/proxy"} <= set(terms)
    logged = module.trainer.callback_metrics
    assert {key: logged[key].item() for key in terms} == pytest.approx(terms, rel=1e-6)
    assert [line.split()[0] for line in notes] == ["rademacher/log10_*"]


def test_validations_forward_pass_is_reused_after_its_first_batch():
    module, seen = OwnModule(), []
    module.network.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    callback = GeneralizationBounds(train_data=blobs(120, 0), variation_images=0)
    own_trainer(callback).validate(module, DataLoader(blobs(50, 1), 16), verbose=False)
    assert sum(seen) == 50 + 16 + 120
    assert_measures(callback.terms, module.network)


def test_the_weights_are_bit_identical_with_augmentation_and_a_frozen_layer(notes):
    class FrozenNorm(OwnModule):
        def on_train_start(self):
            self.network[1].eval()

    def weights(callback):
        module = FrozenNorm()
        seed_everything(1)
        sampler = SubsetRandomSampler(range(90), torch.Generator().manual_seed(0))
        train = DataLoader(Augmented(blobs(120, 0)), 16, sampler=sampler)
        own_trainer(callback, max_epochs=3).fit(module, train, DataLoader(blobs(50, 1), 16))
        return module.state_dict()

    torch.testing.assert_close(weights(GeneralizationBounds()), weights(None), rtol=0, atol=0)
    assert sum("augmented" in line for line in notes) == 1


def test_a_sampler_or_train_data_decides_what_s_is():
    whole, module = blobs(120, 0), OwnModule()
    terms = measure(module, DataLoader(whole, 16, sampler=SubsetRandomSampler(range(30, 100))))
    assert_measures(terms, module.network, whole[30:100])

    terms = measure(module, DataLoader(whole, 16, sampler=RandomSampler(range(40))))
    assert_measures(terms, module.network, whole[:40])

    callback = GeneralizationBounds(train_data=whole)
    assert_measures(
        measure(module, DataLoader(Augmented(whole), 16), None, callback), module.network
    )


def test_s_follows_a_reloaded_training_set():
    class Growing(OwnModule):
        def train_dataloader(self):
            return DataLoader(blobs(60 * (self.current_epoch + 1), 0), 16)

    module, callback = Growing(), GeneralizationBounds()
    trainer = own_trainer(callback, reload_dataloaders_every_n_epochs=1)
    trainer.fit(module, val_dataloaders=DataLoader(blobs(50, 1), 16))
    assert_measures(callback.terms, module.network)


def test_both_sides_see_averaged_weights_wherever_the_callback_stands():
    callback, loader = GeneralizationBounds(), DataLoader(blobs(64, 0), 16)
    trainer = own_trainer(callback)
    trainer.callbacks.insert(0, WeightAveraging())
    trainer.fit(OwnModule(), loader, loader)
    assert callback.terms["bound/ramp/train"] == pytest.approx(callback.terms["bound/ramp/heldout"])


def test_a_grid_that_would_mean_nothing_gives_no_number(notes):
    with pytest.raises(ValueError, match=r"bounds\.cutout_size"):
        measure(OwnModule(), callback=GeneralizationBounds(cutout_size=16))

    class Permutes(NoForward):
        def forward(self, images):
            return self.network(images.permute(0, 3, 1, 2))

        def validation_step(self, batch, batch_idx):
            return self(batch[0])

    loader = DataLoader([(x.permute(1, 2, 0), y) for x, y in blobs(20, 0)], 16)
    callback = GeneralizationBounds(train_data=loader)
    own_trainer(callback).validate(Permutes(), loader, verbose=False)
    assert "variation/count" not in callback.terms
    assert any("NCHW" in line for line in notes)


def test_mapping_batches_transfer_hooks_and_a_second_validation_loader():
    class Scaling(OwnModule):
        def on_before_batch_transfer(self, batch, dataloader_idx):
            return batch["image"] / 3, batch["label"]

        def on_after_batch_transfer(self, batch, dataloader_idx):
            return batch[0] / 5, batch[1]

    def loader(data):
        return DataLoader([{"image": 15 * x, "label": y} for x, y in data], 16)

    module = Scaling()
    terms = measure(module, loader(blobs(120, 0)), [loader(blobs(50, 1)), loader(blobs(9, 2))])
    assert_measures(terms, module.network)


def test_half_precision_and_altered_logits_are_not_reused(notes):
    module = OwnModule()
    assert_measures(measure(module, precision="bf16-mixed"), module.network)
    assert not any("validation_step" in line for line in notes)

    class Flips(OwnModule):
        def validation_step(self, batch, batch_idx):
            return self(batch[0].flip(1))

    module = Flips()
    assert_measures(measure(module), module.network)
    assert any("validation_step" in line for line in notes)


def test_terms_that_need_what_a_network_lacks_are_skipped_in_one_line(notes):
    convolutional = nn.Sequential(nn.Conv2d(3, 3, 8), nn.Flatten(), nn.Linear(3, 3), nn.Tanh())
    convolutional[2].weight.data *= 9
    terms = measure(OwnModule(convolutional))
    assert_measures(terms, convolutional)
    assert not any(key.startswith(("head", "rademacher")) for key in terms)
    assert sorted(line.split()[0] for line in notes) == ["head/*", "rademacher/log10_*"]


def test_a_resume_from_other_initial_weights_reports_no_distance(notes):
    def run(seed, epochs, checkpoint=None):
        torch.manual_seed(seed)
        callback, loaders = GeneralizationBounds(), [DataLoader(blobs(32, 0), 16)] * 2
        trainer = own_trainer(callback, max_epochs=epochs)
        trainer.fit(OwnModule(WideResNet(10, 1, 3)), *loaders, ckpt_path=checkpoint)
        trainer.save_checkpoint(f"{epochs}.ckpt")
        return callback.terms

    run(0, 1)
    assert "rademacher/log10_spectral" in run(0, 2, "1.ckpt")
    assert "rademacher/log10_spectral" not in run(1, 2, "1.ckpt")
    assert "same seed" in notes[-1]


def test_what_cannot_be_measured_is_refused():
    class Stream(IterableDataset):
        def __iter__(self):
            return iter(blobs(32, 0))

    with pytest.raises(ValueError, match="train_data"):
        measure(OwnModule(), DataLoader(Stream(), 16))
    two_parts = NoForward()
    two_parts.teacher = small_network()
    with pytest.raises(ValueError, match="Define forward"):
        measure(two_parts)


def test_three_ranks_count_each_image_once_however_they_are_sharded():
    run_python([own_modules.__file__, "terms.json"], ranks=3)
    alone = validated_terms()
    assert (alone["bound/train_count"], alone["bound/heldout_count"]) == (50, 31)
    assert json.loads(Path("terms.json").read_text()) == [pytest.approx(alone, rel=1e-9)] * 4


def test_a_validation_that_is_cut_short_still_gives_bounds_on_all_classes():
    by_class = DataLoader(sorted(blobs(48, 1), key=lambda item: int(item[1])), 16)
    always_first = nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 3))
    always_first[1].weight.data.zero_()
    always_first[1].bias.data = torch.tensor([1.0, 0, 0])
    callback = GeneralizationBounds(train_data=blobs(48, 0), variation_images=0)
    trainer = own_trainer(callback, limit_val_batches=1)
    trainer.validate(OwnModule(always_first), by_class, verbose=False)
    assert callback.terms["bound/heldout_count"] == 16
    assert callback.terms["bound/zero_one/heldout"] == pytest.approx(2 / 3, abs=1 / 16)
