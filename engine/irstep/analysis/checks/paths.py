"""Finds the witness of a finding."""

from irstep.ir import Operation


def find_path(start: Operation, goal: Operation) -> list[Operation]:
    """A shortest path of uses between two live ops; empty if there is none. It searches all that `start` reaches.

    A value that is used inside a region or another graph reaches what holds or mentions that.
    """
    came_from: dict[Operation, Operation] = {}
    queue = [start] if start.alive and goal.alive else []
    own = {start.parent, start.function}
    for op in queue:
        following = op.users
        if op.parent is not None and op.parent not in own:
            following.append(op.parent)
        for user in following:
            if user not in came_from:
                came_from[user] = op
                queue.append(user)
        if goal in came_from:
            path = [goal, came_from[goal]]
            while path[-1] is not start:
                path.append(came_from[path[-1]])
            return path[::-1]
    return []
