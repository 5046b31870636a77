"""What the lessons teach, as plain functions to read and to copy.

    records         writing, parsing and checking any record file
    classification  class folders, labelled records, batches and augmentation
    segmentation    masks, from files, polygons or run lengths, and their IoU
    detection       boxes, a grid detector's targets and loss, and the mAP
    pairs           tracking pairs
    pipelines       tf.data, on one machine or several
    training        GPU settings, a new head, and fine-tuning
    serving         from a photo to the model's answer
    tf1             feeding and queues in TensorFlow 1

They need nothing else of this package. A lesson's recipe cell is cut out of one of these modules, so
no recipe calls another, and a few lines repeat.
"""
