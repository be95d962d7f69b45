"""Running the tools.

``execute`` splits a plan into ``shares``, and asks the cache about each. ``dispatch`` cuts what is
left by ``batching``, and gives the batches to ``workers``, which are threads or ``helpers``. A
``checker`` makes an ``attempt`` at each, in ``isolation`` if the tool may write, and proves silence
with ``canaries``. ``runners`` have their turn last. ``fixers`` make patches, and the ``doctor``
says whether a validator can work here.
"""
