"""The reference adapter: it corrects a task's command, with an optimizer or with a PI loop."""
