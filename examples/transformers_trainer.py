"""ROLL under transformers' Trainer. `python -m examples.transformers_trainer` trains a tiny BERT on made-up text.

Do not pass the loss as `compute_loss_func`. The Trainer takes that for a share of a sum over all ranks and accumulated
parts, so its gradient comes out too large by their number.
"""

import tempfile
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainerCallback, TrainingArguments

from rollref.torch import ROLLLoss, StratifiedBatchSampler


class ROLLTrainer(Trainer):
    """For a model with two logits. `labels` are those of `train_dataset`, in its order."""

    def __init__(self, *arguments: Any, labels: Any, criterion: ROLLLoss, **options: Any):
        super().__init__(*arguments, **options)
        if self.args.gradient_accumulation_steps > 1:
            raise ValueError("accumulation would fit each part alone; see 'A large batch' in docs/training.md")
        self.criterion, size = criterion, self.args.train_batch_size
        self.sampler = StratifiedBatchSampler(labels, size, seed=self.args.seed, num_replicas=1)
        self.add_callback(SetEpoch(self.sampler))

    def get_train_dataloader(self) -> DataLoader:
        loader = DataLoader(self.train_dataset, batch_sampler=self.sampler, collate_fn=self.data_collator)
        return self.accelerator.prepare(loader)

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, *_: Any, **__: Any) -> Any:
        outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
        scores = outputs.logits[:, 1] - outputs.logits[:, 0]
        loss = self.criterion(scores, inputs["labels"]) if model.training else scores.new_zeros(())  # replaced below
        return (loss, outputs) if return_outputs else loss

    def evaluation_loop(
        self,
        dataloader: DataLoader,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """The loss of all the held-out scores at once, since a mean over batches is biased."""
        output = super().evaluation_loop(dataloader, description, False, ignore_keys, metric_key_prefix)
        if output.label_ids is not None:
            scores = torch.tensor(output.predictions[:, 1] - output.predictions[:, 0])
            output.metrics[f"{metric_key_prefix}_loss"] = self.criterion(scores, output.label_ids).item()
        return output


class SetEpoch(TrainerCallback):
    """On resuming, the Trainer wraps the sampler too deeply for its own `set_epoch` to reach it."""

    def __init__(self, sampler: StratifiedBatchSampler):
        self.sampler = sampler

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.sampler.set_epoch(int(state.epoch))


def tiny_model() -> Any:
    torch.manual_seed(0)
    sizes: dict[str, Any] = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    return BertForSequenceClassification(BertConfig(vocab_size=32, num_hidden_layers=1, **sizes))


def made_up_text(n: int) -> list[dict[str, Any]]:
    """Eight tokens each. An eighth of the samples are positive, and never have the lowest tokens."""
    generator = torch.Generator().manual_seed(0)
    labels = [int(row % 8 == 0) for row in range(n)]
    return [{"input_ids": torch.randint(1 + 12 * y, 32, (8,), generator=generator), "labels": y} for y in labels]


if __name__ == "__main__":
    data = made_up_text(512)
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, per_device_train_batch_size=128, learning_rate=0.01, num_train_epochs=10)
        labels = [row["labels"] for row in data]
        ROLLTrainer(tiny_model(), settings, train_dataset=data, labels=labels, criterion=ROLLLoss(fpr=0.05)).train()
