from .loss import alignment_loss as alignment_loss
from .loss import marginalize_attention as marginalize_attention
from .modeling_oga_vit import OGAViT as OGAViT
from .oga_config import OGATrainingArguments as OGATrainingArguments
from .oga_trainer import OGATrainer as OGATrainer
