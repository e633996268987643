"""`mindspore.log`: the logger named "jaxms". By default it emits warnings and errors."""

import logging

_logger = logging.getLogger("jaxms")
debug, info, warning = _logger.debug, _logger.info, _logger.warning
error, critical = _logger.error, _logger.critical


def get_level() -> str:
    """Return the level as MindSpore's GLOG_v: "0" for DEBUG, up to "4" for CRITICAL."""
    return str(max(_logger.getEffectiveLevel() // 10 - 1, 0))


def get_log_config() -> dict[str, str]:
    return {"GLOG_v": get_level(), "GLOG_logtostderr": "1"}
