"""What the lessons teach, as plain functions to read and to copy.

    records         writing, parsing and checking any record file
    preparing       splits, bad files, sizes and class names
    classification  class folders, labelled records, batches, augmentation and networks
    segmentation    masks, from files, polygons or run lengths; networks, and their IoU
    detection       boxes; a grid detector's targets, loss and networks; and the mAP
    pairs           tracking pairs
    pipelines       tf.data, on one machine or several
    backbones       the pretrained ResNet-18 and DINOv2
    training        GPU settings, a new head, fine-tuning, and going on after a stop
    experiments     stored features, wrong labels, near-duplicates, and the interval of a score
    serving         from a photo to the model's answer
    model_folder    a saved model with its instructions
    exporting       a SavedModel that takes files or records, and LiteRT files
    tf1             feeding and queues in TensorFlow 1

They need nothing else of this package. A lesson's recipe cell is cut out of one of these modules, so
no recipe calls another, and a few lines repeat.
"""
