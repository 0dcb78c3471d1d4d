"""The counterpart of `tf.experimental`."""

from tensorlet.experimental import dlpack

__all__ = ["dlpack"]
