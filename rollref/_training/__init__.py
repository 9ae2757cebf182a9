"""What training needs besides the thesis's loss: the rescue, the schedule, the batches and the threshold to deploy."""
