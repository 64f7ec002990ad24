export const MAX_TARGETS = 500;
export const TARGET_NAME = /^[A-Za-z0-9][\w.-]{0,62}$/;
