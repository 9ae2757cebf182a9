"""What training needs besides the thesis's loss: the two training losses, the schedule, batches and a threshold."""
