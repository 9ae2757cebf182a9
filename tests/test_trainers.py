"""Lightning and transformers' Trainer, in one process. Each test is skipped without its framework."""

import pytest

torch = pytest.importorskip("torch")
from rollref.torch import ROLLLoss, ROLLWithLogitsLoss, StratifiedBatchSampler  # noqa: E402

pytestmark = [pytest.mark.exhaustive, pytest.mark.filterwarnings("ignore")]  # the frameworks' own


def test_a_resumed_lightning_run_goes_on_to_new_shuffles(tmp_path):
    lightning, labels, seen = pytest.importorskip("lightning"), torch.arange(64) < 16, []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.scores = torch.nn.Parameter(torch.randn(64))

        def train_dataloader(self):
            return torch.utils.data.DataLoader(range(64), batch_sampler=StratifiedBatchSampler(labels, 32, seed=0))

        def training_step(self, rows):
            seen.append(rows.tolist())
            return ROLLLoss()(self.scores[rows], labels[rows])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
    (first := lightning.Trainer(max_epochs=1, **quiet)).fit(Module())
    first.save_checkpoint(tmp_path / "one.ckpt")
    lightning.Trainer(max_epochs=3, **quiet).fit(Module(), ckpt_path=tmp_path / "one.ckpt")
    whole = StratifiedBatchSampler(labels, 32, seed=0)
    assert seen == [*whole, *whole, *whole]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_lightning_run_that_resumes_inside_its_first_epoch_has_the_same_batches(tmp_path, workers):
    lightning, labels, seen = pytest.importorskip("lightning"), torch.arange(160) < 40, []
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.scores = torch.nn.Parameter(torch.randn(160))

        def train_dataloader(self):
            return stateful(range(160), batch_sampler=StratifiedBatchSampler(labels, 8), num_workers=workers)

        def training_step(self, rows):
            seen.append(rows.tolist())
            return ROLLLoss()(self.scores[rows], labels[rows])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = {"logger": False, "enable_progress_bar": False, "accelerator": "cpu", "max_epochs": 3}
    saving = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=7, save_top_k=-1)
    torch.manual_seed(0)
    lightning.Trainer(callbacks=[saving], **quiet).fit(Module())
    whole, seen[:] = list(seen), []
    torch.manual_seed(1)
    lightning.Trainer(enable_checkpointing=False, **quiet).fit(Module(), ckpt_path=tmp_path / "step=7.ckpt")
    assert len(whole) == 60
    assert seen == whole[7:]


def roll_trainer(folder, data, options=None, **settings):
    arguments = pytest.importorskip("transformers").TrainingArguments(folder, use_cpu=True, **settings)
    from examples.transformers_trainer import ROLLTrainer, tiny_model

    roll = {"train_dataset": data, "criterion": ROLLWithLogitsLoss(fpr=0.25)}
    return ROLLTrainer(tiny_model().eval(), arguments, **roll | (options or {}))


@pytest.fixture
def data():
    pytest.importorskip("transformers")
    from examples.transformers_trainer import made_up_text

    return made_up_text(64)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"batch_eval_metrics": True}, {"compute_metrics": lambda _, compute_result: {}}),
        ({"eval_do_concat_batches": False}, {"compute_metrics": lambda _: {}}),
        ({}, {"compute_metrics": lambda _: {}, "preprocess_logits_for_metrics": lambda logits, _: logits.argmax(1)}),
    ],
)
def test_the_trainer_validates_on_all_scores(tmp_path, data, settings, options):
    trainer = roll_trainer(tmp_path, data, options, per_device_eval_batch_size=4, **settings)
    logits = trainer.model(torch.stack([row["input_ids"] for row in data])).logits
    wanted = ROLLWithLogitsLoss(fpr=0.25)(logits[:, 1] - logits[:, 0], [row["labels"] for row in data]).item()
    assert trainer.evaluate(data)["eval_loss"] == pytest.approx(wanted, rel=1e-3)


def test_the_trainer_sets_up_its_loader_as_usual(tmp_path, data):
    trainer = roll_trainer(tmp_path, [row | {"text": "left over"} for row in data], dataloader_num_workers=2)
    assert (loader := trainer.get_train_dataloader()).num_workers == 2
    assert {tuple(sorted(batch)) for batch in loader} == {("input_ids", "labels")}


@pytest.mark.parametrize("label", [0, 1, -1, -100, 7, None])
def test_the_trainer_predicts_whatever_the_labels(tmp_path, data, label):
    trainer = roll_trainer(tmp_path, data)
    found = trainer.predict(
        [{"input_ids": row["input_ids"]} if label is None else row | {"labels": label} for row in data]
    )
    logits = trainer.model(torch.stack([row["input_ids"] for row in data])).logits
    torch.testing.assert_close(torch.tensor(found.predictions), logits.detach())
    assert "test_loss" not in found.metrics


@pytest.mark.parametrize(
    "setting", [{"gradient_accumulation_steps": 2}, {"label_smoothing_factor": 0.1}, {"include_for_metrics": ["loss"]}]
)
def test_the_trainer_refuses_by_name(tmp_path, data, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        roll_trainer(tmp_path, data, **setting)


def test_the_trainer_refuses_accumulation_that_a_search_sets_later(tmp_path, data):
    trainer = roll_trainer(tmp_path, data, max_steps=1)
    trainer.args.gradient_accumulation_steps = 4
    with pytest.raises(ValueError, match="gradient_accumulation_steps"):
        trainer.train()


@pytest.mark.parametrize("logits", [1, 3])
def test_the_trainer_refuses_a_model_without_two_logits(tmp_path, data, logits):
    trainer = roll_trainer(tmp_path, data, max_steps=1)
    trainer.model.classifier = torch.nn.Linear(16, logits)
    with pytest.raises(ValueError, match="two logits"):
        trainer.train()


@pytest.mark.parametrize("rate", ["0.05", "[0.01, 0.05]"])
@pytest.mark.parametrize("kind", ["ROLLLoss", "ROLLWithLogitsLoss"])
def test_a_config_file_can_give_the_rate(rate, kind):
    """LightningCLI reads its configs with jsonargparse, which follows the type hints."""
    parser = pytest.importorskip("jsonargparse").ArgumentParser(exit_on_error=False)
    parser.add_argument("--criterion", type=torch.nn.Module)
    config = parser.parse_string(f"criterion: {{class_path: rollref.torch.{kind}, init_args: {{fpr: {rate}}}}}")
    assert f"fpr={rate}," in repr(parser.instantiate_classes(config).criterion)
