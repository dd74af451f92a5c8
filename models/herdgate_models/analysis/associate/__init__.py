"""Whether two ways of grouping the same animals are related (LIT, section 2.4)."""

from herdgate_models.analysis.associate.groupings import Grouping, read_grouping
from herdgate_models.analysis.associate.permutation import Association, associate
from herdgate_models.analysis.associate.report import write_results

__all__ = ["Association", "Grouping", "associate", "read_grouping", "write_results"]
