"""Lightning and transformers' Trainer, in one process. Each test is skipped without its framework."""

import pytest

torch = pytest.importorskip("torch")
from rollref.torch import ROLLLoss, StratifiedBatchSampler  # noqa: E402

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


def test_the_trainer_validates_on_all_scores_and_refuses_accumulation(tmp_path):
    arguments = pytest.importorskip("transformers").TrainingArguments
    from examples.transformers_trainer import ROLLTrainer, made_up_text, tiny_model

    data, model, criterion = made_up_text(64), tiny_model().eval(), ROLLLoss(fpr=0.25)
    options = {"labels": [row["labels"] for row in data], "criterion": criterion}
    trainer = ROLLTrainer(model, arguments(tmp_path, per_device_eval_batch_size=4, use_cpu=True), **options)
    logits = model(torch.stack([row["input_ids"] for row in data])).logits
    wanted = criterion(logits[:, 1] - logits[:, 0], options["labels"]).item()
    assert trainer.evaluate(data)["eval_loss"] == pytest.approx(wanted, rel=1e-3)
    with pytest.raises(ValueError, match="fit each part alone"):
        ROLLTrainer(model, arguments(tmp_path, gradient_accumulation_steps=2, use_cpu=True), **options)
