"""Makes a failing script shorter, by delta debugging."""


def shrink(steps, fails, attempts):
    """The shortest sublist of `steps` that `fails` still holds for, of those found in so many attempts."""
    size = max(len(steps) // 2, 1)
    while size:
        start = 0
        while start < len(steps):
            if attempts == 0:
                return steps
            attempts -= 1
            shorter = steps[:start] + steps[start + size :]
            if fails(shorter):
                steps = shorter
            else:
                start += size
        size //= 2
    return steps
