"""Run by test_torch_ranks.py, once for each rank: `python trainers.py FRAMEWORK FOLDER`. It prints what it saw.

Each framework trains for two epochs. It is stopped three steps into the second, and resumed with new objects.
"""

import json
import os
import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

from rollref.torch import ROLLLoss, ROLLWithLogitsLoss, StratifiedBatchSampler

SAMPLES, STEPS, STOP = 500, 8, 11  # steps of each rank: in an epoch, and before the stop
framework, folder = sys.argv[1:]
torch.manual_seed(0)
labels = torch.arange(SAMPLES) < 20
x, criterion = torch.randn(SAMPLES, 3).double() + labels[:, None], ROLLLoss(fpr=0.1)
data, batches, gradients = TensorDataset(torch.arange(SAMPLES), x, labels), [], []


def new_model():
    torch.manual_seed(0)
    return torch.nn.Linear(3, 1).double()


def step(model, batch):
    batches.append(batch[0].tolist())
    return criterion(model(batch[1]), batch[2])


def note_gradient(model):
    gradients.append(torch.cat([each.grad.ravel() for each in model.parameters()]).tolist())


def one_process(rows):
    ROLLLoss(fpr=0.1, gather=False)((model := new_model())(x[rows]), labels[rows]).backward()
    return model


def lightning():
    import lightning
    from torchdata.stateful_dataloader import StatefulDataLoader

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = new_model()

        def train_dataloader(self):
            sampler = StratifiedBatchSampler(labels, 32, num_replicas=self.trainer.world_size, rank=self.global_rank)
            return StatefulDataLoader(data, batch_sampler=sampler)

        def training_step(self, batch):
            return step(self.model, batch)

        def on_before_optimizer_step(self, optimizer):
            note_gradient(self.model)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.05)

    options = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "use_distributed_sampler": False}
    options |= {"logger": False, "enable_progress_bar": False, "max_epochs": 2}
    saving = lightning.pytorch.callbacks.ModelCheckpoint(folder, "stop", every_n_train_steps=STOP)
    lightning.Trainer(max_steps=STOP, callbacks=[saving], **options).fit(Module())
    lightning.Trainer(enable_checkpointing=False, **options).fit(Module(), ckpt_path=f"{folder}/stop.ckpt")
    return one_process


def accelerate(**configuration):
    from accelerate import Accelerator, DataLoaderConfiguration

    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**configuration))
    model = accelerator.prepare(new_model())
    for done, last in (0, STOP), (STOP, 2 * STEPS):
        loader = accelerator.prepare(DataLoader(data, batch_sampler=StratifiedBatchSampler(labels, 32, num_replicas=1)))
        for epoch in range(done // STEPS, 2):
            loader.set_epoch(epoch)
            # The dispatcher skips the whole group's batches, where a shard skips its own.
            skipped = max(done - epoch * STEPS, 0) * (2 if configuration else 1)
            for batch in accelerator.skip_first_batches(loader, skipped):
                model.zero_grad()
                accelerator.backward(step(model, batch))
                note_gradient(model)
                assert len(accelerator.gather_for_metrics(batch[0])) == 64
                if len(batches) == last:
                    break
    return one_process


def transformers_sampler():
    return transformers(ROLLLoss, stratified=True)


def transformers(kind=ROLLWithLogitsLoss, stratified=False):
    from transformers import TrainerCallback, TrainingArguments

    from examples.transformers_trainer import ROLLTrainer, made_up_text, tiny_model

    text = [row | {"labels": int(labels[at]), "row": at} for at, row in enumerate(made_up_text(SAMPLES))]

    def without_dropout():
        model = tiny_model().double()
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        return model

    sampler = StratifiedBatchSampler(labels, 32, num_replicas=1)

    class Watched(ROLLTrainer):
        def get_train_dataloader(self):
            if not stratified:
                return super().get_train_dataloader()
            return self.accelerator.prepare(DataLoader(text, batch_sampler=sampler, collate_fn=self.data_collator))

        def compute_loss(self, model, inputs, **options):
            batches.append(inputs.pop("row").tolist())
            return super().compute_loss(model, inputs, **options)

    class Stop(TrainerCallback):
        def on_epoch_begin(self, args, state, control, **_):
            sampler.set_epoch(int(state.epoch))  # on resuming, the Trainer wraps it too deeply to reach it

        def on_pre_optimizer_step(self, args, state, control, model, **_):
            note_gradient(model)

        def on_step_end(self, args, state, control, **_):
            control.should_save = control.should_training_stop = state.global_step == STOP

    for checkpoint in None, f"{folder}/checkpoint-{STOP}":
        settings = {"per_device_train_batch_size": 32, "num_train_epochs": 2, "max_grad_norm": 0, "use_cpu": True}
        settings["remove_unused_columns"] = False  # for "row"
        options = {"train_dataset": text, "criterion": kind(fpr=0.1), "callbacks": [Stop()]}
        Watched(without_dropout(), TrainingArguments(folder, save_strategy="no", **settings), **options).train(
            checkpoint
        )

    def whole(rows):
        logits = (model := without_dropout())(torch.stack([text[row]["input_ids"] for row in rows])).logits
        kind(fpr=0.1, gather=False)(logits[:, 1] - logits[:, 0], labels[rows]).backward()
        return model

    return whole


whole = accelerate(dispatch_batches=True) if framework == "dispatch" else globals()[framework]()
firsts = [None, None]
torch.distributed.all_gather_object(firsts, batches[0])
note_gradient(whole(firsts[0] + firsts[1]))
found = {"length": STEPS, "passes": [batches[:STEPS], batches[STEPS:]], "first": gradients[0], "wanted": gradients[-1]}
print("\n" + json.dumps(found), flush=True)
os._exit(0)  # the frameworks differ on who ends the process group
