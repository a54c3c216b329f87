<?php

class TreeNode
{
    public function __construct(public mixed $val = 0, public ?TreeNode $left = null, public ?TreeNode $right = null)
    {
    }
}
