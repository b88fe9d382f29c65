"""A fault is a function of a `Voyage`. It asserts that the fault was shown, and may return a remark for the table."""

from faults import computer, files, kills, models, share, storage

FAULTS = {
    function.__name__: function
    for module in (kills, storage, share, files, models, computer)
    for function in module.FAULTS
}
