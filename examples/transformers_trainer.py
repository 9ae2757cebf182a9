"""ROLL under transformers' Trainer. `python -m examples.transformers_trainer` trains a tiny BERT on made-up text.

Do not pass the loss as `compute_loss_func`. The Trainer takes that for a share of a sum over all ranks and accumulated
parts, so its gradient comes out too large by their number.
"""

import tempfile
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

from rollref.torch import ROLLWithLogitsLoss


class ROLLTrainer(Trainer):
    """For a model with two logits. It keeps the Trainer's own loaders."""

    def __init__(self, *arguments: Any, criterion: ROLLWithLogitsLoss, **options: Any):
        super().__init__(*arguments, **options)
        self.refuse_what_cannot_work()
        self.criterion = criterion
        self.held_out: list[tuple[torch.Tensor, torch.Tensor]] = []

    def refuse_what_cannot_work(self) -> None:
        args = self.args
        refusals = {
            "gradient_accumulation_steps would fit each part alone; see 'A large batch' in docs/scaling.md": (
                args.gradient_accumulation_steps > 1
            ),
            "compute_loss_func would be ignored": self.compute_loss_func is not None,
            "label_smoothing_factor has no meaning for a rate": args.label_smoothing_factor > 0,
            "include_for_metrics cannot have 'loss', since no sample has its own": "loss" in args.include_for_metrics,
        }
        for reason, applies in refusals.items():
            if applies:
                raise ValueError(f"with ROLL, {reason}")

    def training_step(self, *arguments: Any, **options: Any) -> Any:
        self.refuse_what_cannot_work()  # again, since `hyperparameter_search` sets its arguments as training starts
        return super().training_step(*arguments, **options)

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, *_: Any, **__: Any) -> Any:
        outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
        if outputs.logits.shape[1:] != (2,):
            raise ValueError(f"ROLLTrainer needs two logits to a sample; got the shape {tuple(outputs.logits.shape)}")
        scores = outputs.logits[:, 1] - outputs.logits[:, 0]
        if model.training:
            loss = self.criterion(scores, inputs["labels"])
        else:  # `evaluation_loop` computes the loss, from what is kept here
            self.held_out.append(self.accelerator.gather_for_metrics((scores.detach(), inputs["labels"])))
            loss = scores.new_zeros(())
        return (loss, outputs) if return_outputs else loss

    def evaluation_loop(
        self,
        dataloader: DataLoader,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """The loss of all the held-out scores at once, since a mean over batches is biased.

        `predict` reports no loss, since its labels are often placeholders. For one, call `evaluate` on the same data.
        """
        self.held_out = []
        output = super().evaluation_loop(dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        output.metrics.pop(f"{metric_key_prefix}_loss", None)
        if self.held_out and description != "Prediction":
            scores, labels = map(torch.cat, zip(*self.held_out, strict=True))
            output.metrics[f"{metric_key_prefix}_loss"] = self.criterion(scores, labels).item()
        return output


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
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, per_device_train_batch_size=128, learning_rate=0.01, num_train_epochs=40)
        criterion = ROLLWithLogitsLoss(fpr=0.05)
        ROLLTrainer(tiny_model(), settings, train_dataset=made_up_text(512), criterion=criterion).train()
