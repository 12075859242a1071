"""From texts to states: the schedule, the engine that runs it, and the store."""
