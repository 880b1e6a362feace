"""Finds the path of uses that a finding draws: a cycle, or an order that was lost."""

from irstep.ir import Operation


def find_path(start: Operation, goal: Operation) -> list[Operation]:
    """A shortest path of uses between two live ops; empty if there is none. It searches all that `start` reaches.

    A value that is used inside a region or another graph reaches what holds or mentions that. On the way to
    another graph, a call reaches the users of all its callee's parameters.
    """
    came_from: dict[Operation, Operation] = {}
    queue = [start] if start.alive and goal.alive else []
    own = start.function
    crosses = own is not goal.function
    for op in queue:
        following = op.users
        if op.parent is not None and op.parent is not own:
            following.append(op.parent)
        if crosses and not op.regions:
            callees = (
                graph
                for value in op.inputs
                for graph in op.module.format.semantics.possible_callees(value)
                if graph.blocks
            )
            following += [user for graph in callees for value in graph.blocks[0].arguments for user in value.users]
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
